//go:build linux

package peers

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/nodetest"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
)

const clientVariable = "PEERS_TEST_CLIENT"

// As a client, this program connects, sends 1,000 bytes, and stays until its standard input ends.
func TestMain(m *testing.M) {
	if network := os.Getenv(clientVariable); network != "" {
		conn := nodetest.Must(net.Dial(network, os.Args[1]))
		nodetest.Must(conn.Write(make([]byte, 1000)))
		fmt.Println("connected")
		nodetest.Must(io.Copy(io.Discard, os.Stdin))
		conn.Close()
		return
	}
	os.Exit(m.Run())
}

// connect starts a client, and accepts its connection in this process.
func connect(name string, to net.Listener, attributes *syscall.SysProcAttr) (pid int, end func()) {
	cmd := exec.Command(nodetest.Named(nodetest.Self, name), to.Addr().String())
	cmd.Env, cmd.Stderr, cmd.SysProcAttr = []string{clientVariable + "=" + to.Addr().Network()}, os.Stderr, attributes
	stdin, stdout := nodetest.Must(cmd.StdinPipe()), nodetest.Must(cmd.StdoutPipe())
	nodetest.Check(cmd.Start())
	nodetest.Must(bufio.NewReader(stdout).ReadString('\n'))
	conn := nodetest.Must(to.Accept())
	nodetest.Must(io.ReadFull(conn, make([]byte, 1000)))
	return cmd.Process.Pid, func() { stdin.Close(); nodetest.Check(cmd.Wait()); conn.Close() }
}

func TestADaemonsClientsAreNamed(t *testing.T) {
	if !nodetest.Isolate(t) {
		return
	}
	g := NewWithT(t)
	port, socket := nodetest.Must(net.Listen("tcp", "127.0.0.1:0")), nodetest.Must(net.Listen("unix", "/tmp/daemon.sock"))
	scraper, endScraper := connect("scraper", port, nil)
	defer endScraper()
	opening := proctree.Take("/proc", nil)
	w := NewWatch("/proc", opening, []*proctree.Lives{proctree.Follow(opening, os.Getpid(), nil, nil)})

	curl, endCurl := connect("curl", port, nil)
	w.Sample()
	endCurl()
	// A pod's connection to a Unix socket is in no list of the node's network namespace.
	monitor, endMonitor := connect("monitor", socket, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET})
	defer endMonitor()
	w.Sample()

	got := w.End(proctree.Take("/proc", nil))[0]
	g.Expect(w.Err).NotTo(HaveOccurred())
	g.Expect(got.Clients).To(ConsistOf(
		census.Peer{PID: scraper, Parent: 1, Name: "scraper", Address: "127.0.0.1", Open: 1, Seen: 1},
		census.Peer{PID: curl, Parent: 1, Name: "curl", Address: "127.0.0.1", Seen: 1, ReceivedBytes: 1000},
		census.Peer{PID: monitor, Parent: 1, Name: "monitor", Open: 1, Seen: 1},
	))
	g.Expect(got.Servers).To(BeEmpty())
}

func TestADaemonsServersAreListed(t *testing.T) {
	if !nodetest.Isolate(t) {
		return
	}
	g, registry := NewWithT(t), nodetest.Must(net.Listen("tcp", "127.0.0.1:0"))
	runtime, end := connect("containerd", registry, nil)
	defer end()
	opening := proctree.Take("/proc", nil)
	w := NewWatch("/proc", opening, []*proctree.Lives{proctree.Follow(opening, runtime, nil, nil)})
	g.Expect(w.End(opening)[0]).To(Equal(Peers{Servers: []census.Peer{{Address: registry.Addr().String(), Open: 1, Seen: 1}}}))
}

func TestADaemonsPluginsAreNamed(t *testing.T) {
	if !nodetest.Isolate(t) {
		return
	}
	g, driver := NewWithT(t), nodetest.Must(net.Listen("unix", "/tmp/csi.sock"))
	kubelet, end := connect("kubelet", driver, nil)
	defer end()
	opening := proctree.Take("/proc", nil)
	got := NewWatch("/proc", opening, []*proctree.Lives{proctree.Follow(opening, kubelet, nil, nil)}).End(opening)[0]
	g.Expect(got.Plugins).To(ConsistOf(And(HaveField("PID", os.Getpid()), HaveField("Address", "/tmp/csi.sock"))))
	g.Expect(append(got.Clients, got.Servers...)).To(BeEmpty())
}

func TestShortLivedClientsOfOneParentAreOnePeer(t *testing.T) {
	g, l := NewWithT(t), ledger{}
	for pid := 100; pid < 110; pid++ {
		l.add(&connection{client: &client{pid: pid, parent: 7, name: "crictl", shortLived: true}}, 0)
	}
	for i := range maxPeers + 2 {
		l.add(&connection{address: fmt.Sprint("client-", i)}, 1)
	}
	peers := l.peers()
	g.Expect(peers[:2]).To(Equal([]census.Peer{{PID: 109, Parent: 7, Name: "crictl", Seen: 10}, {Open: 3, Seen: 3}}))
	g.Expect(peers).To(HaveLen(maxPeers + 1))
}

func TestAPodsAddresses(t *testing.T) {
	const routes = `Main:
  +-- 10.244.1.0/24 2 0 2
     |-- 10.244.1.0
        /24 universe UNICAST
     |-- 10.244.1.7
        /32 host LOCAL
     |-- 10.244.1.255
        /32 link BROADCAST
`
	got := localAddresses([]byte(routes), []byte("fd000000000000000000000000000007 02 40 00 80     eth0\nnonsense\n"))
	NewWithT(t).Expect(got).To(ConsistOf(netip.MustParseAddr("10.244.1.7"), netip.MustParseAddr("fd00::7")))
}
