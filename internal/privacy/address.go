package privacy

import (
	"bytes"
	"net/netip"
)

// Network is an address without what tells its host from the neighbours: /24, or /48 for IPv6.
func Network(address netip.Addr) netip.Addr {
	bits := 48
	if address = address.Unmap(); address.Is4() {
		bits = 24
	}
	network, _ := address.Prefix(bits) // both lengths fit
	return network.Addr()
}

// AppendNetworks appends the network of an address, which may have a port, or of each in a list such as X-Forwarded-For.
// It reports false for any other text.
func AppendNetworks(dst, text []byte) ([]byte, bool) {
	for i, hop := range bytes.Split(text, []byte(",")) {
		written := string(bytes.TrimSpace(hop))
		address, err := netip.ParseAddr(written)
		if err != nil {
			withPort, err := netip.ParseAddrPort(written)
			if err != nil {
				return dst, false
			}
			address = withPort.Addr()
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = Network(address).AppendTo(dst)
	}
	return dst, true
}
