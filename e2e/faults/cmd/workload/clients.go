package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"
)

// scrape asks a kubelet for a URL over and over, as the pod's ServiceAccount.
func scrape(url string) error {
	token, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/token")
	if err != nil {
		return err
	}
	// A dev node's kubelet signs its own certificate.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, MaxIdleConnsPerHost: callers}
	return flood(func() error {
		return send(transport, http.MethodGet, url, http.Header{"Authorization": {"Bearer " + string(token)}}, nil)
	})
}

// pollRuntime asks a runtime for its containers' statistics over and over.
func pollRuntime(socket string) error {
	transport := runtimeTransport(socket)
	return flood(func() error { return askRuntime(transport, "ListContainerStats") })
}

// leakConnections asks a runtime for its version, each time over a new connection that stays open.
func leakConnections(count int, socket string) error {
	for range count {
		if err := askRuntime(runtimeTransport(socket), "Version"); err != nil {
			return err
		}
	}
	return nil
}

func runtimeTransport(socket string) *http.Transport {
	transport := &http.Transport{
		Protocols: new(http.Protocols),
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return transport
}

func askRuntime(transport *http.Transport, method string) error {
	return send(transport, http.MethodPost, "http://localhost/runtime.v1.RuntimeService/"+method, http.Header{"Content-Type": {"application/grpc"}}, grpcMessage())
}

const callers = 4

// flood makes a call once, to see that it works, and then from several goroutines with no pause.
func flood(call func() error) error {
	if err := call(); err != nil {
		return err
	}
	for range callers {
		go func() {
			for {
				if err := call(); err != nil {
					log.Print(err)
					time.Sleep(time.Second)
				}
			}
		}()
	}
	return nil
}

func send(transport *http.Transport, method, url string, header http.Header, body []byte) error {
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = header
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
