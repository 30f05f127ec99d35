package network

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"
)

const dialTimeout = 5 * time.Second

// Forward relays each connection on listener to the address that backend then
// returns. It returns when the listener is closed; open connections live on.
func Forward(listener net.Listener, backend func() netip.AddrPort) {
	for {
		client, err := listener.Accept()
		if err != nil {
			if !errors.Is(err, net.ErrClosed) {
				slog.Error("Stopped forwarding", "address", listener.Addr(), "error", err)
			}
			return
		}
		go relay(client, backend())
	}
}

func relay(client net.Conn, backend netip.AddrPort) {
	defer client.Close()
	dialer := net.Dialer{Timeout: dialTimeout}
	server, err := dialer.Dial("tcp", backend.String())
	if err != nil {
		slog.Info("Dropped a connection", "address", client.LocalAddr(), "error", err)
		return
	}
	defer server.Close()
	var wg sync.WaitGroup
	wg.Go(func() { pump(server, client) })
	wg.Go(func() { pump(client, server) })
	wg.Wait()
}

// pump passes on the data, then its end. After a clean end the other direction
// stays open, as a reply may be still to come.
func pump(to, from net.Conn) {
	_, err := io.Copy(to, from)
	if tcp, ok := to.(*net.TCPConn); ok && err == nil {
		_ = tcp.CloseWrite()
		return
	}
	_ = to.Close()
}
