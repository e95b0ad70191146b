//go:build !linux

package cli

func keepHeapTrimmed() {}
