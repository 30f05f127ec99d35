package redact_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/cryptotest"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/redact"
)

// planter makes up values that must not be in a bundle. Most are in only one place, so that no other can help to find them.
type planter struct {
	*rand.Rand
	// planted are in lower case. secrets are those of them that the key must not have either.
	planted, secrets []string
	// These are declared by the census, and then used in any file.
	node, namespace, pod, uid, image string
}

func (p *planter) plant(value string) string {
	p.planted = append(p.planted, strings.ToLower(value))
	return value
}

func (p *planter) from(alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[p.IntN(len(alphabet))]
	}
	return string(text)
}

func (p *planter) word() string {
	return p.plant(p.from("ghjkmnpqrstvwz", 1) + p.from("aeiou", 1) + p.from("bcdfghjkmnpqrstvwz", 2) + p.from("aeiou", 1) + p.from("bcdfghjkmnpqrstvwz", 2) + "o")
}

func (p *planter) name() string {
	return []func() string{
		p.word,
		func() string { return p.word() + "-" + p.word() },
		func() string { return p.word() + "-" + strconv.Itoa(p.IntN(100)) },
		func() string { return p.word() + "-server-" + p.plant(p.from("bcdfghjklmnp2456789", 10)) },
	}[p.IntN(4)]()
}

func (p *planter) hex(digits int) string {
	return p.plant("a"+p.from("0123456789abcdef", 7)) + p.from("0123456789abcdef", digits-8)
}

func (p *planter) newUID() string {
	h := p.hex(20)
	return h[:8] + "-" + h[8:12] + "-" + h[12:16] + "-" + h[16:] + "-" + p.hex(12)
}

func (p *planter) ipv4() string {
	return p.plant(fmt.Sprintf("%d.%d.%d.%d", []int{10, 172, 192, 52}[p.IntN(4)], p.IntN(256), p.IntN(256), 1+p.IntN(254)))
}

func (p *planter) ipv6() string {
	address := netip.MustParseAddr("fd" + p.from("123456789abcdef", 2) + ":" + p.from("123456789abcdef", 4) + "::" + p.from("123456789abcdef", 3))
	p.plant(address.String()[:len("fd12:3456")])
	return []string{address.String(), address.StringExpanded(), strings.ToUpper(address.String())}[p.IntN(3)]
}

func (p *planter) mac() string {
	return p.plant(fmt.Sprintf("0a:58:%02x:%02x:%02x:%02x", p.IntN(256), p.IntN(256), p.IntN(256), p.IntN(256)))
}

func (p *planter) host() string {
	return p.word() + "." + p.word() + []string{".com", ".internal", ".de", ".co.uk", ".svc.cluster.local", ".dev", ".cloud", ".app"}[p.IntN(8)]
}

func (p *planter) newImage() string {
	return p.host() + ":5000/" + p.word() + "/" + p.name() + ":" + p.word() + "@sha256:" + p.hex(64)
}

func (p *planter) path() string { return "/mnt/" + p.name() + "/" + p.word() + ".db" }

func (p *planter) secret() string {
	secret := p.plant(p.from("ghijklmnopqrstuvwxyz", 8) + p.from("0123456789", 2) + p.from("GHIJKLMNOP", 4))
	p.secrets = append(p.secrets, strings.ToLower(secret))
	return secret
}

// sentences has each form in which a message can give something away.
func (p *planter) sentences() []string {
	f := fmt.Sprintf
	return []string{
		// What the census declares, in places that say nothing of what it is
		f("so %s, %s and %s are gone with %s", p.pod, p.namespace, p.node, p.image),
		f("%s or %sToken or %s01", strings.ToUpper(p.node), p.namespace, p.namespace),
		f("then %s and %s", strings.ReplaceAll(p.pod, "-", `\x2d`), strings.ReplaceAll(p.pod, "-", "_")),
		f(`then \n%s\t%s and \u003c%s\u003e`, p.namespace, p.pod, p.node),
		"selector " + url.QueryEscape("a="+p.namespace+"/"+p.pod) + " twice " + url.QueryEscape(url.QueryEscape("/"+p.node)),
		f("kubepods-burstable-pod%s.slice/cri-containerd-%s.scope of %s", strings.ReplaceAll(p.uid, "-", "_"), p.hex(64), p.hex(12)),

		// Names that only this message has
		f(`"SyncLoop ADD" pod="%s/%s" containerName="%s" node="%s"`, p.name(), p.name(), p.name(), p.name()),
		f(`pods=["%s/%s","%s/%s"]`, p.name(), p.name(), p.name(), p.name()),
		f("Back-off restarting failed container %s in pod %s_%s(%s)", p.name(), p.name(), p.name(), p.newUID()),
		f("rotate /var/log/pods/%s_%s_%s/%s/0.log", p.name(), p.name(), p.newUID(), p.name()),
		f("&PodSandboxMetadata{Name:%s,Uid:%s,Namespace:%s,Attempt:0,}", p.name(), p.newUID(), p.name()),
		f("Created container %s: %s/%s/%s", p.hex(64), p.name(), p.name(), p.name()),
		f(`err=%q`, f(`MountVolume.SetUp failed for volume %q : secret %q not found`, p.name(), p.name())),
		f(`object "%s"/"%s" not registered, User "system:serviceaccount:%s:%s"`, p.name(), p.name(), p.name(), p.name()),
		f(`(UniqueName: "kubernetes.io/secret/%s-%s")`, p.newUID(), p.name()),
		f("umount /var/lib/kubelet/pods/%s/volumes/kubernetes.io~csi/%s/mount: open %s", p.newUID(), p.name(), p.path()),
		f("mount %s:/export/%s failed, nfs: server %s not responding", p.name(), p.name(), p.name()),
		f(`Started run-%s\x2d%s.mount and %s.service`, p.word(), p.word(), p.name()),
		f(`Pulling image %q, and %q`, p.newImage(), p.word()+"/"+p.word()),
		f(`msg="Pulling image: %s" RepoTags:[%s:1 %s] PullImage %q`, p.newImage(), p.word(), p.newImage(), p.word()),
		f(`Get "https://%s:6443/api/v1/namespaces/%s/configmaps/%s?fieldSelector=metadata.name%%3D%s": lookup %s on %s:53`, p.name(), p.name(), p.name(), p.name(), p.name(), p.ipv4()),
		f("ask %s or %s@%s", p.host(), p.word(), p.host()),
		f("Killed process 12 (%s) total-vm:1kB, CPU: 1 PID: 2 Comm: %s Not tainted", p.word(), p.word()),
		f("x509: certificate is valid for %s, not %s", p.name(), p.name()),
		f("Readiness probe failed: no tenant %s", p.word()),

		// Addresses
		f("from %s, [%s]:443, %s/64, ::ffff:%s and %s.", p.ipv4(), p.ipv6(), p.ipv6(), p.ipv4(), p.ipv4()),
		f("link/ether %s to %s", p.mac(), url.QueryEscape("["+p.ipv6()+"]")),

		// Secrets
		f(`password=%s token: %s {"apiKey":"%s"} --db-password %s`, p.secret(), p.secret(), p.secret(), p.secret()),
		f(`err=%q`, f(`{"client_secret": "%s\" %s"}`, p.secret(), p.secret())),
		f("Authorization: Basic %s", p.secret()),
		f("sent Bearer %s and eyJ%s.%s.%s", p.secret(), p.secret(), p.secret(), p.secret()),
		f("https://%s:%s@%s/a?X-Amz-Signature=%s", p.word(), p.secret(), p.host(), p.secret()),
		f(`-----BEGIN RSA PRIVATE KEY-----\n%s\n-----END RSA PRIVATE KEY-----`, p.secret()),
		f("&Container{Name:%s,Image:%s,Args:[%s],Env:[]EnvVar{EnvVar{Name:X,Value:%s,ValueFrom:nil,},},}", p.name(), p.name(), p.secret(), p.secret()),
		f(`"ExecSync cmd from runtime service failed" cmd=["mysql","-p%s"]`, p.secret()),
	}
}

func (p *planter) sentence() string {
	all := p.sentences()
	return all[p.IntN(len(all))]
}

func (p *planter) log() []byte {
	lines := append(p.sentences(),
		fmt.Sprintf("Dec 29 15:08:00.062177 %s kubelet[311]: started", p.name()),
		fmt.Sprintf("## pid 1 tid 2 %q waits in do_wait", p.word()),
		fmt.Sprintf("on a file of the mount %q", p.path()+" "+p.word()),
		"-----BEGIN PRIVATE KEY-----", strings.Repeat("A", 50)+p.secret(), p.secret()+"==", "-----END PRIVATE KEY-----",
		"-----END PRIVATE KEY-----", p.secret()+"==", strings.Repeat("A", 50)+p.secret(), "-----BEGIN PRIVATE KEY-----")
	return []byte(strings.Join(lines, "\n") + "\n")
}

// daemonLog adds messages of several lines, newest first, as a kubelet of today and an older one write them.
func (p *planter) daemonLog(prefix string) []byte {
	const header = "E1229 15:08:00.062177     335 kuberuntime_manager.go:1449] "
	lines := []string{
		` > logger="UnhandledError"`, "\tmysql -p" + p.secret(), "\tcontainer &Container{Name:app,Image:app,Command:[sh -c cd", header + `"Unhandled Error" err=<`,
		p.secret() + "],} start failed in pod " + p.pod, "mysql -p" + p.secret(), header + "container &Container{Name:app,Image:app,Command:[sh -c cd",
	}
	return append([]byte(prefix+strings.Join(lines, "\n"+prefix)+"\n"), p.log()...)
}

func (p *planter) profile(sampleType string) []byte {
	mapping := &profile.Mapping{ID: 1, File: "/opt/" + p.word() + "/" + p.word(), BuildID: p.word()}
	named := &profile.Function{ID: 1, Name: "k8s.io/kubernetes/pkg/kubelet/pleg.(*GenericPLEG).Relist", Filename: "/home/" + p.word() + "/pleg/generic.go"}
	unnamed := &profile.Function{ID: 2, Name: "[unnamed " + p.word() + "]"}
	location := &profile.Location{ID: 1, Mapping: mapping, Line: []profile.Line{{Function: named}, {Function: unnamed}}}
	return bundletest.Encode(&profile.Profile{
		SampleType: []*profile.ValueType{{Type: sampleType, Unit: "count"}}, PeriodType: &profile.ValueType{Type: sampleType, Unit: "count"}, Period: 1, DurationNanos: 30e9,
		Mapping: []*profile.Mapping{mapping}, Function: []*profile.Function{named, unnamed}, Location: []*profile.Location{location},
		Comments: p.sentences(), DocURL: "https://" + p.host(), DropFrames: p.word(),
		Sample: []*profile.Sample{{Location: []*profile.Location{location}, Value: []int64{3e9}, NumLabel: map[string][]int64{p.word(): {1}}, Label: map[string][]string{
			artifact.PodLabel: {p.name()}, artifact.NamespaceLabel: {p.name()}, artifact.ProcessLabel: {p.word()}, p.word(): {p.name(), p.ipv4()}, "token": {p.secret()},
		}}},
	})
}

func (p *planter) dump() []byte {
	return fmt.Appendf(nil, "goroutine 7 [select labels:{%q: %q}]:\nnet.dial({0x%s, 0x1?})\n\t/home/%s/net/dial.go:12 +0x1d\n\n%s", p.word(), p.name(), p.hex(12), p.word(), p.log())
}

func (p *planter) metrics() []byte {
	return fmt.Appendf(nil, "# TYPE go_goroutines gauge\ngo_goroutines 7\n# %s\n"+
		"logs_bytes{container=%q,namespace=%q,pod=%q,uid=%q,node=%q} 1\nrest_client_requests_total{code=\"200\",host=\"[%s]:6443\"} 2\n"+
		"volume_bytes{persistentvolumeclaim=%q,image=%q,later=%q,status=%q} 3\ncut_short{pod=\"%s",
		p.name(), p.name(), p.name(), p.name(), p.newUID(), p.name(), p.ipv6(), p.name(), p.newImage(), p.path(), p.ipv4(), p.name())
}

// typed encodes a file with a field of a later version.
func (p *planter) typed(file any) []byte {
	if c, is := file.(census.File); is {
		*c.Head() = census.Header{FormatVersion: census.Version, Seconds: 30, Incomplete: []string{p.sentence()}}
	}
	return fmt.Appendf(nil, `{"later":%q,%s`, p.word(), bundletest.JSON(file)[1:])
}

func (p *planter) holders() []census.Holder {
	return []census.Holder{{PodUID: p.newUID(), Path: p.path(), Address: p.ipv6()}}
}

// content has something planted in each field that can hold it. It is nil for a kind that this test does not know.
func (p *planter) content(kind *artifact.Kind) []byte {
	if sampleType, is := map[*artifact.Kind]string{
		artifact.CPUProfile: "cpu", artifact.NodeCPUProfile: "cpu", artifact.HeapProfile: "inuse_space", artifact.GoroutineProfile: "goroutine",
		artifact.AllocsProfile: "alloc_space", artifact.BlockProfile: "delay", artifact.MutexProfile: "delay",
	}[kind]; is {
		return p.profile(sampleType)
	}
	switch kind {
	case artifact.Journal:
		return p.daemonLog("Dec 29 15:08:00.062177 " + p.node + " kubelet[335]: ")
	case artifact.DaemonLog:
		return p.daemonLog("")
	case artifact.RunnerLog, artifact.Threads, artifact.KernelLog,
		artifact.ScriptOutput, artifact.ScriptErrors, artifact.ScriptExit, artifact.ScriptFile:
		return p.log()
	case artifact.BlockedTasks:
		return append([]byte("# tasks\n"), p.log()...)
	case artifact.Trace:
		return append([]byte("go 1.25 trace\x00\x00\x00"), p.log()...)
	case artifact.Stacks, artifact.EarlierStacks:
		return p.dump()
	case artifact.KubeletMetrics:
		return p.metrics()
	case artifact.Facts:
		return p.typed(artifact.HostFacts{Time: bundletest.Noon, Daemons: map[artifact.Daemon]artifact.Process{artifact.Kubelet: {Command: p.word()}}})
	case artifact.History:
		file := bundletest.QuietHistory()
		file.FormatVersion, file.Pods = history.Version, []history.Pod{{UID: p.newUID(), Namespace: p.name(), Name: p.name()}}
		return p.typed(file)
	}
	return p.census(kind)
}

func (p *planter) census(kind *artifact.Kind) []byte {
	switch kind {
	case artifact.CensusPods:
		return p.typed(&census.Pods{
			Pods: []census.Pod{{
				UID: p.uid, Namespace: p.namespace, Name: p.pod, Usage: census.Usage{CPUSeconds: 90},
				Containers: []census.Container{{ID: p.hex(64), Name: p.name()}}, LogBytes: map[string]int64{p.name(): 1},
			}},
			Groups: []census.Group{{Path: "/system.slice/" + p.word() + `\x2d` + p.word() + ".service"}},
		})
	case artifact.CensusProcesses:
		peers := func(address string) []census.Peer {
			return []census.Peer{{Name: p.word(), PodUID: p.newUID(), Address: address}}
		}
		return p.typed(&census.Processes{
			Processes: []census.Process{{PID: 1, Name: p.ipv4() + "-m", Role: census.RoleKernel}, {
				PID: 2, Name: p.word(), PodUID: p.newUID(), ContainerID: p.hex(64), Cgroup: "/" + p.name(), Lock: &census.LockWait{Path: p.path()},
				Command: &census.Command{Program: p.path(), ForPodUID: p.newUID(), Args: []string{"--node-ip=" + p.ipv4(), "-o", "username=" + p.word() + ",pass=" + p.secret(), p.name()}},
			}},
			Daemons: []census.Daemon{{Name: artifact.Kubelet, Clients: peers(p.ipv4()), Servers: peers("[" + p.ipv6() + "]:443"), Plugins: peers(p.path())}},
		})
	case artifact.CensusTables:
		return p.typed(&census.Tables{Tables: []census.Table{{Name: census.Mounts, Holders: p.holders()}}})
	case artifact.CensusFileSystems:
		return p.typed(&census.FileSystems{FileSystems: []census.FileSystem{{
			Path: p.path(), Type: "fuse." + p.word(), Source: p.name() + ":" + p.path(), Holds: []string{p.path()}, PodUID: p.newUID(), Error: p.sentence(),
			Device: &census.Device{Name: "dm-1", Volume: p.word() + "--" + p.word()}, Holders: p.holders(),
		}}})
	case artifact.CensusLogs:
		log := func() *census.Log {
			log := &census.Log{Source: p.path(), Earlier: []census.Line{{Text: p.sentence()}}}
			for line := range strings.Lines(string(p.log())) {
				log.Lines = append(log.Lines, census.Line{Text: strings.TrimSpace(line)})
			}
			return log
		}
		return p.typed(&census.Logs{Kernel: log(), Daemons: map[artifact.Daemon]*census.Log{artifact.Kubelet: log()}})
	case artifact.CensusWorkloads:
		return p.typed(&census.Workloads{Stats: &census.KubeletStats{Pods: []census.PodStats{{UID: p.newUID()}}}, Pods: []census.Workload{{
			UID: p.newUID(), Namespace: p.name(), Name: p.name(), Owner: p.word() + "/" + p.name(), IPs: []string{p.ipv4(), p.ipv6()}, HostPaths: []string{p.path()},
			Containers: []census.WorkloadContainer{{Name: p.name(), Image: p.image}},
		}}})
	case artifact.CensusCluster:
		return p.typed(&census.Cluster{ClusterFacts: v1alpha2.ClusterFacts{
			Roles: []string{p.name()}, EventsMissing: p.sentence(),
			Conditions: []v1alpha2.NodeCondition{{Type: strings.ToUpper(p.namespace[:1]) + p.namespace[1:] + "Broken", Status: "True", Message: p.sentence()}},
			Events:     []v1alpha2.NodeEvent{{Namespace: p.name(), Pod: p.name(), Reason: "Failed", Message: p.sentence()}},
		}})
	}
	return nil
}

func (p *planter) problems() (problems []artifact.Problem) {
	for _, sentence := range p.sentences() {
		problems = append(problems, artifact.Problem{
			Reason: "TargetTimeout", Message: sentence, Detail: sentence, Items: []string{"script " + p.name()}, Setup: &artifact.Setup{File: p.path(), Unit: p.name()},
		})
	}
	return problems
}

// writeRun returns the folder of a run with a file of every kind. The folder's own path is planted too.
func (p *planter) writeRun(t *testing.T) string {
	p.node, p.namespace, p.pod, p.uid, p.image = p.name(), p.word(), p.name(), p.newUID(), p.newImage()
	files := bundletest.Files{p.word() + "/" + p.word() + ".txt": p.log()}
	for _, kind := range artifact.Kinds {
		if kind == artifact.NodeManifest {
			continue
		}
		content := p.content(kind)
		if content == nil {
			t.Fatalf("nothing is planted in the %s: add it to planter.content", kind.Name)
		}
		files[kind.Path(artifact.Key{Daemon: artifact.Kubelet, Moment: artifact.Before, N: 1, Script: p.name(), File: p.ipv4() + "/" + p.name()})] = content
	}
	identity := artifact.Run{
		Namespace: p.name(), Name: p.name(), UID: p.newUID(), Created: bundletest.Noon, Schedule: p.name(),
		Trigger: artifact.Trigger{Name: p.name(), Reason: p.sentence(), Node: p.node},
	}
	// The first node's log has a name that only the last node's folder declares.
	first := "a" + p.word()
	return bundletest.Run{
		Run:    identity,
		Nodes:  map[string]bundletest.Files{p.node: files, first: {artifact.LogFile: []byte("met " + p.pod)}},
		Absent: []artifact.NodeRecord{{Name: p.name(), Outcome: "Failed", StoredOn: p.name(), Errors: p.problems()}},
		EditManifest: func(m *artifact.Manifest) {
			m.Run, m.ClusterID, m.Warnings, m.Request.Scripts = identity, p.newUID(), p.problems(), []string{p.name()}
			m.Versions.Kernel, m.Relay = "6.6.87.2-"+p.namespace, &artifact.Relay{Host: p.name(), Cause: &p.problems()[0]}
			m.Upload = &artifact.Destination{Endpoint: "https://" + p.name() + ":9000", Bucket: p.name(), Prefix: p.word() + "/" + p.word(), Region: p.name(), KMSKeyID: p.newUID()}
		},
		EditRecord: func(r *artifact.Record) {
			r.Run, r.ClusterID, r.Errors = identity, p.newUID(), p.problems()
			r.Spec = json.RawMessage(fmt.Sprintf(`{"later":%q,"scripts":[%q],"nodes":{"names":[%q],"selector":{"matchLabels":{%q:%q},"matchExpressions":[{"key":%q,"operator":"In","values":[%q]}]}}}`,
				p.word(), p.name(), p.name(), p.host()+"/"+p.word(), p.name(), p.word(), p.name()))
		},
	}.WriteIn(t, filepath.Join(t.TempDir(), p.word()))
}

// firstIn returns the place of a planted value in a text, or "".
func firstIn(text string, planted []string) string {
	const lead = 7 // That is the length of the shortest address.
	text = strings.ToLower(text)
	byLead := map[string][]string{}
	for _, value := range planted {
		byLead[value[:lead]] = append(byLead[value[:lead]], value)
	}
	for i := range len(text) - lead + 1 {
		for _, value := range byLead[text[i:i+lead]] {
			if strings.HasPrefix(text[i:], value) {
				return value + " in " + strconv.Quote(around(text, value))
			}
		}
	}
	return ""
}

func TestNothingThatIsPlantedIsInTheBundle(t *testing.T) {
	seeds := uint64(2)
	if isFull() {
		seeds = 40
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			// The stand-ins of IDs are random digits, which now and then spell a planted value by chance.
			cryptotest.SetGlobalRandom(t, seed)
			p := &planter{Rand: rand.New(rand.NewPCG(seed, 18))}
			dir := p.writeRun(t)
			t.Chdir(dir) // A page must not tell where it was made.
			withUnvouched := seed%2 == 1
			made := pack(t, dir, redact.Options{Archive: filepath.Join(t.TempDir(), p.word()+".tar.gz"), IncludeUnvouched: withUnvouched})

			all := made.unpacked()
			trace := made.file("kubelet-trace.out")
			all["the archive, with its headers"] = string(made.tar)
			for _, name := range slices.Sorted(maps.Keys(all)) {
				text := name + "\n" + all[name]
				if withUnvouched {
					text = strings.Replace(text, trace, "", 1)
				}
				if found := firstIn(text, p.planted); found != "" {
					t.Errorf("%s has %s", name, found)
				}
			}
			if found := firstIn(string(must(os.ReadFile(made.Key))), p.secrets); found != "" {
				t.Errorf("the key has the secret %s", found)
			}

			// An empty bundle would pass all of the above.
			for _, kind := range artifact.Kinds {
				has := slices.ContainsFunc(must(bundle.OpenFS(made.files, "case")).Nodes, func(node *bundle.Node) bool {
					return slices.ContainsFunc(node.NonEmptyFiles(), func(file string) bool { got, _ := artifact.Identify(file); return got == kind })
				})
				if want := kind.Cleaning != artifact.CannotVouch || withUnvouched; has != want && kind != artifact.NodeManifest {
					t.Errorf("the bundle has the %s: %t, want %t", kind.Name, has, want)
				}
			}
			for _, gap := range made.diagnose(t).Missing {
				if gap.File != "" && gap.Reason != bundle.CutShort { // The census is planted as incomplete.
					t.Errorf("the bundle has the gap %+v", gap)
				}
			}
			if withUnvouched != (made.Untouched[artifact.Trace.Name] == 1) || withUnvouched == (made.LeftOut[artifact.Trace.Name] == 1) {
				t.Errorf("it lists %v as not cleaned, and %v as left out", made.Untouched, made.LeftOut)
			}
		})
	}
}

func TestTheSearchFindsWhatIsPlantedInEachFile(t *testing.T) {
	p := &planter{Rand: rand.New(rand.NewPCG(0, 18))}
	for name, content := range pack(t, p.writeRun(t), redact.Options{NoRedact: true}).unpacked() {
		if firstIn(content, p.planted) == "" && filepath.Base(name) != redact.NoteFile {
			t.Errorf("nothing is found in %s, which is not redacted", name)
		}
	}
}
