//go:build linux

// Package sockets asks the kernel for the sockets of this process's network namespace, as ss does.
package sockets

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/netip"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// maxSockets bounds a list.
const maxSockets = 100_000

// The states, which TCP and Unix sockets share.
const (
	established = 1
	connecting  = 2
	closeWait   = 8
	listening   = 10
)

// TCP is a TCP socket.
type TCP struct {
	// Inode is 0 for a connection that waits to be accepted.
	Inode         uint32
	Listening     bool
	Local, Remote netip.AddrPort
	ReceivedBytes int64
}

// ListTCP returns the sockets that listen, are connected or try to connect.
func ListTCP() ([]TCP, error) {
	return listTCP(1<<established | 1<<connecting | 1<<closeWait | 1<<listening)
}

// TCPListeners returns the sockets that listen, which costs little however many connections there are.
func TCPListeners() ([]TCP, error) { return listTCP(1 << listening) }

func listTCP(states uint32) (list []TCP, err error) {
	// The offsets are in inet_diag_req_v2, inet_diag_msg and tcp_info.
	const requestSize, messageSize, infoAttribute, receivedAt = 56, 72, 2, 128
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		request := make([]byte, requestSize)
		request[0], request[1], request[2] = family, unix.IPPROTO_TCP, 1<<(infoAttribute-1)
		binary.NativeEndian.PutUint32(request[4:], states)
		failure := dump(request, messageSize, func(message []byte) bool {
			socket := TCP{
				Inode: binary.NativeEndian.Uint32(message[68:]), Listening: message[1] == listening,
				Local: address(family, message[8:24], message[4:]), Remote: address(family, message[24:40], message[6:]),
			}
			if info := attribute(message[messageSize:], infoAttribute); len(info) >= receivedAt+8 {
				socket.ReceivedBytes = int64(binary.NativeEndian.Uint64(info[receivedAt:]))
			}
			list = append(list, socket)
			return len(list) < maxSockets
		})
		if family == unix.AF_INET { // A kernel may lack IPv6.
			err = failure
		}
	}
	return list, err
}

func address(family byte, ip, port []byte) netip.AddrPort {
	if family == unix.AF_INET {
		ip = ip[:4]
	}
	addr, _ := netip.AddrFromSlice(ip)
	return netip.AddrPortFrom(addr.Unmap(), binary.BigEndian.Uint16(port))
}

// Unix is a Unix socket.
type Unix struct {
	Inode, Peer uint32
	Listening   bool
	// Path is set for a listener, and for the connections that it has accepted.
	Path string
}

// ListUnix returns the sockets that listen or are connected. Both ends of a connection
// are in the network namespace of its client.
func ListUnix() ([]Unix, error) { return listUnix(1<<established | 1<<listening) }

// UnixListeners returns the sockets that listen.
func UnixListeners() ([]Unix, error) { return listUnix(1 << listening) }

func listUnix(states uint32) (list []Unix, err error) {
	// The offsets are in unix_diag_req and unix_diag_msg.
	const requestSize, messageSize, showName, showPeer, nameAttribute, peerAttribute = 24, 16, 1, 4, 0, 2
	request := make([]byte, requestSize)
	request[0] = unix.AF_UNIX
	binary.NativeEndian.PutUint32(request[4:], states)
	binary.NativeEndian.PutUint32(request[12:], showName|showPeer)
	err = dump(request, messageSize, func(message []byte) bool {
		socket := Unix{
			Inode: binary.NativeEndian.Uint32(message[4:]), Listening: message[2] == listening,
			Path: string(bytes.Trim(attribute(message[messageSize:], nameAttribute), "\x00")),
		}
		if peer := attribute(message[messageSize:], peerAttribute); len(peer) >= 4 {
			socket.Peer = binary.NativeEndian.Uint32(peer)
		}
		list = append(list, socket)
		return len(list) < maxSockets
	})
	return list, err
}

func dump(request []byte, messageSize int, use func(message []byte) bool) error {
	call := nl.NewNetlinkRequest(nl.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP)
	call.AddRawData(request)
	err := call.ExecuteIter(unix.NETLINK_SOCK_DIAG, nl.SOCK_DIAG_BY_FAMILY, func(message []byte) bool {
		return len(message) < messageSize || use(message)
	})
	if errors.Is(err, nl.ErrDumpInterrupted) { // Sockets came or went meanwhile.
		return nil
	}
	return err
}

func attribute(attributes []byte, kind uint16) []byte {
	for len(attributes) >= unix.SizeofRtAttr {
		length := int(binary.NativeEndian.Uint16(attributes))
		if length < unix.SizeofRtAttr || length > len(attributes) {
			break
		}
		if binary.NativeEndian.Uint16(attributes[2:]) == kind {
			return attributes[unix.SizeofRtAttr:length]
		}
		attributes = attributes[min(len(attributes), (length+3)&^3):]
	}
	return nil
}

// Accepted returns the path and the client of a process's Unix socket, whatever its network
// namespace. It asks a copy of the descriptor, which takes Linux 5.6.
func Accepted(pid, fd int, inode uint32) (path string, client int) {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return "", 0
	}
	defer unix.Close(process)
	socket, err := unix.PidfdGetfd(process, fd, 0)
	if err != nil {
		return "", 0
	}
	defer unix.Close(socket)
	name, _ := unix.Getsockname(socket) // It is nil for what is no longer a socket.
	local, isUnix := name.(*unix.SockaddrUnix)
	var stat unix.Stat_t
	if !isUnix || unix.Fstat(socket, &stat) != nil || stat.Ino != uint64(inode) {
		return "", 0
	}
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return "", 0
	}
	return local.Name, int(peer.Pid)
}
