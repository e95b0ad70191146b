package server

import (
	"context"
	"crypto/tls"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const departureInterval = 50 * time.Millisecond

// whileConnected ends its context once the client has closed the connection, which fasthttp notices only when it answers.
func whileConnected(ctx context.Context, conn net.Conn) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return ctx, cancel
	}
	var look func()
	look = func() {
		if ctx.Err() == nil && connected(socket) {
			time.AfterFunc(departureInterval, look)
		} else {
			cancel()
		}
	}
	time.AfterFunc(departureInterval, look)
	return ctx, cancel
}

func connected(socket syscall.Conn) bool {
	raw, err := socket.SyscallConn()
	state := []unix.PollFd{{Events: peerClosed}}
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			state[0].Fd = int32(fd)
			_, _ = unix.Poll(state, 0) // if it is interrupted, the next look tells
		})
	}
	return err == nil && state[0].Revents == 0
}
