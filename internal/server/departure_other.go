//go:build !linux

package server

import "golang.org/x/sys/unix"

const peerClosed = unix.POLLHUP
