//go:build !linux

package host

func (Host) mountFinder() func(thread) string { return func(thread) string { return "" } }
