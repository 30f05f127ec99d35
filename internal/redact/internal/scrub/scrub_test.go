package scrub

import (
	"cmp"
	"go/scanner"
	"go/token"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

type declared map[Class][]string

// taught returns a settled Scrubber that has seen some names and texts.
func taught(names declared, texts ...string) *Scrubber {
	s := New(io.Discard)
	for class, values := range names {
		for _, value := range values {
			s.Name(class, value)
		}
	}
	for _, text := range texts {
		s.Line(text)
	}
	s.Settle()
	return s
}

func TestMessages(t *testing.T) {
	names := declared{
		Node: {"vm", "worker-1", "worker-10"}, Namespace: {"default", "app", "shop"}, Container: {"memory"},
		Pod: {"cart", "cart-7f496b59-q64mn", "cartography", "kubelet", "kube-apiserver-worker-1"},
	}
	const same = ""
	for text, want := range map[string]string{
		// Names within names, and within words
		"worker-1, worker-10 and worker-100":          "node-b, node-c and worker-100",
		"cart, cartography, cart-7f496b59-q64mn":      "pod-a, pod-b, pod-a-1",
		"cart-tls CartService cart01 descartes shops": "pod-a-tls pod-aService pod-a01 descartes shops",
		"on vm. total-vm:9kB vm.swappiness nvme":      "on node-a. total-vm:9kB vm.swappiness nvme",
		"kube-apiserver-worker-1":                     "kube-apiserver-pod-c-1",

		// Common words, and public names
		`Out of memory in the app: pod="app/cart" container="memory"`: `Out of memory in the app: pod="ns-a/pod-a" container="ctr-a"`,
		`by default the kubelet has pod="default/kubelet"`:            same,

		// Escapes stay as they were around a name
		`err="\\\"shop\\\"\ncart\u0026" worker\x2d1 worker_1 %2Fshop%252Fcart`: `err="\\\"ns-b\\\"\npod-a\u0026" node-b node-b %2Fns-b%252Fpod-a`,

		// Addresses
		"10.0.0.1:53 ip-10-0-0-1 ::ffff:10.0.0.1 10.0.0.12":                                    "240.0.0.1:53 ip-240-0-0-1 ::ffff:240.0.0.1 240.0.0.2",
		"[fd00::a]:443, FD00:0:0:0:0:0:0:A: fd00::b%eth0":                                      "[2001:db8::1]:443, 2001:db8::1: 2001:db8::2%eth0",
		"0A:58:0a:f4:00:01 0a-58-0a-f4-00-01":                                                  "02:00:00:00:00:01 02:00:00:00:00:01",
		"240.0.0.1 is real":                                                                    "240.0.0.2 is real",
		"127.0.0.1 0.0.0.0 ::1 255.255.0.0 ff:ff:ff:ff:ff:ff 15:08:00.06 v1.2.3.4 sd 0:0:0:0:": same,

		// What only looks like a name
		"E1229 03:52:26.117761 100573 shop.go:419] cart_read+0x11d/0x140 [shop] RAX: ffff888003a1c000": same,
		"io.containerd.internal.v1.opt node.kubernetes.io/not-ready libfoo.so containerd://2.1.9":      same,
		"/run/containerd/io.containerd.runtime.v2.task/k8s.io /dev/nvme0n1p2 /dev/xvda1 node=0":        same,
		"podStartE2EDuration CreateContainerConfigError failed to fetch token: connection refused":     same,

		// Paths
		"open /srv/tenant7/data/acme.db: denied for acme": "open /srv/word-c/data/word-a.db: denied for word-a",
		"/plugins/dra.acme.com/plugin.sock":               "/plugins/host-a-dra/plugin.sock",

		// Secrets
		`password=hunter2 tokenFile=/etc/token secret "regcred" secret="hunter2"`: `password=[removed] tokenFile=/etc/token secret "name-a" secret="[removed]"`,
		"saw wJalrXUtnFEMI/K7MDENG/bPxRfiCYz9aQ3kLm8X here":                       "saw [removed] here",
		"https://bob:pw@registry.k8s.io/v2":                                       "https://[removed]@registry.k8s.io/v2",
	} {
		if want == same {
			want = text
		}
		if got := taught(names, text).Line(text); got != want {
			t.Errorf("%s\n  became %s\n    want %s", text, got, want)
		}
	}
}

func TestWordings(t *testing.T) {
	const same = ""
	for _, c := range []struct{ text, want string }{
		// A workload's text with several lines, within one message
		{`cmd=["sh","-c","cd /\nmysql -phunter2"] timeout="1s"`, `cmd=[[removed]] timeout="1s"`},
		{"EnvVar{Name:RC,Value:a\nhunter2,ValueFrom:nil,}", "EnvVar{Name:RC,Value:[removed],ValueFrom:nil,}"},
		{"with command [sh -c a\nhunter2] and timeout 1 (s)", "with command [[removed]] and timeout 1 (s)"},
		{`command \"sh -c a\nhunter2\" timed out`, `command \"[removed]\" timed out`},
		{"command 'sh -c a\nhunter2' exited with 1: b\nhunter3", "command '[removed]' exited with 1: [removed]"},
		{"Exec lifecycle hook ([sh -c hunter2", "Exec lifecycle hook ([removed]"},
		{`{"cmd":["mysql","-phunter2"],"v":0}`, `{"cmd":[[removed]],"v":0}`},
		{"&EphemeralContainer{EphemeralContainerCommon:{Args:[a\nhunter2]", "&EphemeralContainer{[removed]"},

		// Requests to the kubelet
		{
			`URI="/exec/acme/till/db?command=mysql&command=-p%22hunter2&error=1&output=1" latency="216.645163ms" slowly=true`,
			`URI="/exec/ns-a/pod-a/ctr-a?command=[removed]&error=1&output=1" latency="216.645163ms" slowly=true`,
		},
		{`userAgent="node-observability-runner/1 (run acme/vm-n7975)"`, `userAgent="node-observability-runner/1 (run ns-a/run-a)"`},

		// Images
		{`msg="Pulling image: quay.io/acme/ledger:1.2" id=7`, `msg="Pulling image: quay.io/image-a:1.2" id=7`},
		{`msg="Checking image status: ledger"`, `msg="Checking image status: image-a"`},
		{`msg="Pulled image: harbor:5000/acme/ledger:rc"`, `msg="Pulled image: host-a:5000/image-a:name-a"`},
		{`msg="Image acme/ledger:1.2 not found"`, `msg="Image image-a:1.2 not found"`},
		{"RepoTags:[acme/ledger:1.2 till:3],RepoDigests:[acme/vault],Size_:7", "RepoTags:[image-a:1.2 image-c:3],RepoDigests:[image-b],Size_:7"},
		{`msg="PullImage \"ledger:1.2\" failed"`, `msg="PullImage \"image-a:1.2\" failed"`},
		{`msg="RemoveImage \"ledger:1.2\""`, `msg="RemoveImage \"image-a:1.2\""`},
		{`repo tag \"ledger:1.2\", size`, `repo tag \"image-a:1.2\", size`},
		{"stop pulling image ledger:1.2: active requests=0", "stop pulling image image-a:1.2: active requests=0"},
		{"&ImageCreate{Name:localhost/acme/app:1.0,Labels:", "&ImageCreate{Name:localhost/image-a:1.0,Labels:"},
		{"reading manifest rc in gcr.io/acme/ledger: denied", "reading manifest name-a in gcr.io/image-a: denied"},
		{"failed to pull image: rpc error, &ImageStatusResponse{Image:nil,}", same},

		// What only looks like a secret
		{"pull access denied, repository does not exist or may require authorization: server message: insufficient_scope: authorization failed", same},
		{"Authorization: token hunter2", "Authorization: [removed]"},
		{"Cookie: session=hunter2; a=b", "Cookie: [removed]"},
		{`labelKey="kubernetes.io/os" taintKey=node.kubernetes.io/not-ready topologyKey="topology.kubernetes.io/zone"`, same},
		{`nodeLabelKey="acme" sshKey="hunter2"`, `nodeLabelKey="word-a" sshKey="[removed]"`},

		// Hosts under domains that are also words
		{"ask db.acme.cloud or acme.app", "ask host-b or host-a"},
		{"from europe-docker.pkg.dev/acme-prod/x now", "from host-a/word-a-word-d/x now"},
		{"RootDir:/var/lib Filer:/export nas:/export", "RootDir:/var/lib word-a:/export host-a:/export"},
		{"net.core.dev_weight multi-user.target sysinit.target", same},

		// The kernel's command line
		{"<5>[    0.17] Kernel command line: isolcpus=1-3 nohz_full=2 nosmt idle=poll rd.lvm.lv=acme/root", "<5>[    0.17] Kernel command line: isolcpus=1-3 nohz_full=2 nosmt idle=poll rd.lvm.lv=word-a/root"},
		{`Command line: site="acme ledger" delay -- --tenant till`, `Command line: site="word-a word-b" delay -- --tenant word-c`},
		{`Unknown kernel command line parameters "nokaslr site=acme", will be passed`, `Unknown kernel command line parameters "nokaslr site=word-a", will be passed`},
		{"Command line: systemd.set_credential=motd:hunter2 ro", "Command line: systemd.set_credential=[removed] ro"},
		{"its command line: acme", "its command line: word-a"},
	} {
		if got := taught(nil, c.text).Line(c.text); got != cmp.Or(c.want, c.text) {
			t.Errorf("%s\n  became %s\n    want %s", c.text, got, cmp.Or(c.want, c.text))
		}
	}
}

func TestAKernelParameterIsNotLearned(t *testing.T) {
	const text = "no delay in the poll before a reboot"
	if got := taught(nil, "Command line: reboot=k sched_delay_zero=0 haltpoll.guest_halt_poll_ns=0").Line(text); got != text {
		t.Errorf("it became %s", got)
	}
}

func TestAnEarlierRunsFolder(t *testing.T) {
	const text = "in 20261231T034413Z_vm-n7975_44c610ac"
	s := taught(nil, text)
	if got := s.Line(text); got != "in 20261231T034413Z_run-a_"+s.Name(ID, "44c610ac") {
		t.Errorf("it became %s", got)
	}
}

func TestAKernelThreadStaysUnderItsShortName(t *testing.T) {
	s := New(io.Discard)
	s.NoteKernelThread("kworker/0:1")
	s.Name(Program, "kworker")
	s.Settle()
	if short, whole := s.Name(Program, "kworker"), s.Name(Program, "kworker/0:1"); short != "kworker" || whole != "kworker/0:1" {
		t.Errorf("they became %s and %s", short, whole)
	}
}

func TestAKeyIsRemovedInEitherOrder(t *testing.T) {
	full := strings.Repeat("A", 64)
	lines := []string{"it began", "-----BEGIN RSA PRIVATE KEY-----", "Proc-Type: 4,ENCRYPTED", "", full, full, "hunter2=", "-----END RSA PRIVATE KEY-----", "it ended"}
	for _, order := range []string{"oldest first", "newest first"} {
		s, got := taught(nil), ""
		for _, line := range lines {
			got += s.Line("kubelet[335]: "+line) + "\n"
		}
		if strings.Contains(got, "AAAA") || strings.Contains(got, "hunter2") || !strings.Contains(got, "it began") || !strings.Contains(got, "it ended") {
			t.Errorf("%s, it became\n%s", order, got)
		}
		slices.Reverse(lines)
	}
}

func TestAStandInIsNoRealName(t *testing.T) {
	names := declared{Node: {"node-a", "node-b", "a.b", "a-b", "A-b"}, Pod: {"etcd-0", "etcd-1", "pod-a", "pod-a-1"}}
	s, all := taught(names), slices.Concat(names[Node], names[Pod])
	for class, values := range names {
		for _, value := range values {
			standIn := s.Name(class, value)
			if slices.Contains(all, standIn) {
				t.Errorf("%s becomes %s, which is taken", value, standIn)
			}
			all = append(all, standIn)
		}
	}
}

func TestPodsOfOneWorkloadStaySo(t *testing.T) {
	pods := []string{"cart", "cart-7f496b59-q64mn", "cart-2", "carts-0", "db1", "db2", "app", "app-0", "coredns-5d78c9869d-x7k2p", "coredns", "123", "456", "csi-x"}
	s := taught(declared{Pod: pods, Namespace: {"cart"}})
	workload := func(name string) string { return (&analysis.Pod{Name: name}).Workload() }
	for _, a := range pods {
		for _, b := range pods {
			if newA, newB := s.Name(Pod, a), s.Name(Pod, b); (workload(a) == workload(b)) != (workload(newA) == workload(newB)) {
				t.Errorf("%s and %s become %s and %s", a, b, newA, newB)
			}
		}
	}
}

func TestTheFormsOfAnIDAgree(t *testing.T) {
	const uid, container = "8c66255a-ac4a-43ca-824a-d3d8de4e3169", "f550475fbc6294ad2f376fc536ba009d366b8cdad3b02aa98086ca0107a75669"
	s := taught(nil)
	newUID, newContainer := s.Name(ID, uid), s.Name(ID, container)
	forms := func(uid, container string) string {
		return strings.Join([]string{"pod" + strings.ReplaceAll(uid, "-", "_") + ".slice", "pod" + uid, container[:12], container[:13], "containerd://" + container}, " ")
	}
	if got := s.Prose(forms(uid, container)); got != forms(newUID, newContainer) || s.Name(ID, uid[:8]) != newUID[:8] {
		t.Errorf("the forms are %s, of %s and %s", got, newUID, newContainer)
	}
	if newUID == uid || taught(nil).Name(ID, uid) == newUID {
		t.Errorf("%s can be worked out without the key", newUID)
	}
}

func TestItTellsWhatItLeft(t *testing.T) {
	s := taught(declared{Namespace: {"storage", "backend", "acme"}})
	s.Prose("out of storage")
	s.NoteFunction("github.com/acme/agent.Run")
	if tally, err := s.Finish(); err != nil || !slices.Equal(tally.CommonWords, []string{"storage"}) || !slices.Equal(tally.InCode, []string{"acme"}) {
		t.Errorf("the tally is %+v, with the error %v", tally, err)
	}
}

// Whatever a pod is called, the kernel's messages must mean what they did. The parser's own test has one of each wording.
func TestNoNameSpoilsAKernelMessage(t *testing.T) {
	source, err := os.ReadFile("../../../evidence/kernel_test.go")
	if err != nil {
		t.Fatal(err)
	}
	var tokens scanner.Scanner
	tokens.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, 0)
	messages := 0
	for _, kind, literal := tokens.Scan(); kind != token.EOF; _, kind, literal = tokens.Scan() {
		text, _ := strconv.Unquote(literal)
		before, is := evidence.ParseKernelLine(census.Line{Text: text})
		if !is {
			continue
		}
		messages++
		pods := slices.Concat(letterRuns(text), strings.FieldsFunc(fold(text), func(r rune) bool { return r != '-' && !isLower(byte(r)) }))
		rewritten := taught(declared{Pod: pods}, text).Line(text)
		if after, _ := evidence.ParseKernelLine(census.Line{Text: rewritten}); after.Kind != before.Kind || after.Seconds != before.Seconds || after.OOM.Scope != before.OOM.Scope {
			t.Errorf("%s\n  became %s", text, rewritten)
		}
	}
	if messages < 50 {
		t.Errorf("only %d messages were found", messages)
	}
}

func FuzzLine(f *testing.F) {
	for _, seed := range []string{`pod="a/b" token: "\\\"`, "%2541\\u00e9\\x", "secret '", "pods=[a/b", "https://[::1", "Comm: \xff Tainted", "pod8c66255a_ac4a_43ca"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text += " zqxjkvw"
		s := taught(declared{Pod: {"zqxjkvw"}}, text)
		for _, got := range []string{s.Line(text), s.Strict(text)} {
			if strings.HasSuffix(got, " zqxjkvw") {
				t.Errorf("%q became %q", text, got)
			}
		}
	})
}
