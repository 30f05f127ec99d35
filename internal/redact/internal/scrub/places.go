package scrub

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// place is a wording in which a program puts a name or a secret.
type place struct {
	// marks are literals, of which a text must have one. They spare most lines the pattern.
	marks []string
	// pattern has a group for each part to deal with. The group is named for a class, or is one of those below.
	pattern func() *regexp.Regexp
}

// The groups that are not named for a class.
const (
	keepGroup   = "keep"
	strictGroup = "strict"
	secretGroup = "secret"
	// imagesGroup has references with spaces between them.
	imagesGroup = "images"
	// parametersGroup has those of the kernel.
	parametersGroup = "parameters"
)

// places are tried in order, and the first to claim some bytes has them. In a pattern, {CLASS} is a
// Kubernetes name of that class, {task} a thread's name, {uid} the start of any UID, and {reference} an image.
var places = []place{
	// Secrets that show by their form
	at("-----BEGIN ", `(?s)(?P<secret>-----BEGIN [A-Z0-9 ]+-----.*?(?:-----END [A-Z0-9 ]+-----|$))`),
	at("://", `://(?P<secret>[^\s/"]+)@`),
	at("@tcp(", `(?P<secret>[^\s"=]+)@tcp\((?P<host>[^\s)]+)`),
	at("earer ", `[Bb]earer (?P<secret>[\w.~+/=-]{8,})`),
	at("Basic ", `Basic (?P<secret>[A-Za-z0-9+/]{12,}=*)`),
	at("eyJ", `(?P<secret>eyJ[\w-]{8,}(?:\.[\w-]*){0,4})`),
	at("AKIA|ASIA", `(?P<secret>A[KS]IA[A-Z0-9]{16})`),
	at("ghp_|gho_|ghu_|ghs_|ghr_|_pat_|k_live_", `\b(?P<secret>(?:gh[pousr]|github_pat|[sr]k_live|dckr_pat)_\w{16,})`),
	at("xox|glpat-", `\b(?P<secret>(?:xox[a-z]|glpat)-[\w-]{10,})`),
	at("sha256~", `(?P<secret>sha256~[\w-]+)`),
	at("K10", `(?P<secret>K10[0-9a-f]{64}::[^\s"]+)`),
	at("set_credential", `set_credential(?:_binary)?=(?P<secret>"[^"]*"|[^\s"]+)`),
	at("oken", `\b(?P<secret>[a-z0-9]{6}\.[a-z0-9]{16})\b`),

	// A workload's commands and environment
	at("&Container{", `(?s)&Container\{Name:{container},Image:(?P<image>[^,]*),(?P<secret>.*?)(?:\} start failed in pod |$)`),
	at("&EphemeralContainer{", `(?s)&EphemeralContainer\{(?P<secret>.*?)(?:\} start failed in pod |$)`),
	at("EnvVar{", `(?s)EnvVar\{Name:[^,]*,Value:(?P<secret>.*?)(?:,ValueFrom:|$)`),
	at("=[", `(?s)\b(?:cmd|command|execCommand|args|env)=\[(?P<secret>.*?)(?:\](?: \w+=|\s*$)|$)`),
	at(`":[`, `(?s)"(?:cmd|command|execCommand|args|env)":\[(?P<secret>.*?)(?:\](?:,"\w+":|\})|$)`),
	at("command [", `(?s)command \[(?P<secret>.*?)(?:\] (?:and timeout|for |failed)|$)`),
	at("command \"", `(?s)command "(?P<secret>.*?)" timed out`),
	at("command '", `(?s)command '(?P<secret>.*?)(?:' exited with \d+(?:: (?P<secret>.*?))?)?(?:" pod="|$)`),
	at("Exec lifecycle hook", `(?s)Exec lifecycle hook \((?P<secret>.*?)(?:\) for Container "[^"]*" in Pod (?:.*?, message: (?P<secret>.*))?|$)`),
	at("robe failed|robe errored|robe warning", `(?s)[Pp]robe (?:failed|errored|warning)[^:"]*: (?P<strict>.*)`),
	at("output=", `(?s)(?:^|[^\w&?])output=(?P<strict>.*)`),
	at("command=|cmd=", `[?&](?:command|cmd)=(?P<secret>[^\n]*?)(?:(?:&(?:error|input|output|tty|stderr|stdin|stdout)=\w+)*" \w+=|$)`),
	at("proctitle=", `proctitle=(?P<secret>\S+)`),

	// Code
	at("+0x", `(?P<keep>[\w.]+\+0x[0-9a-f]+/0x[0-9a-f]+(?: \[\w+\])?)`),
	at(".go:", ` (?P<keep>\w+\.go:\d+)\]`),
	at(" waits in ", `^## pid .* waits in (?P<keep>\w[\w.]*)\s*$`),
	at("RIP: ", `^(?:<\d+>\[[ \d.]+\] )?(?P<keep>RIP: 00\d0):`),
	at("BTRFS", ` state (?P<keep>[A-Z]+)\)`),

	// The journal, the kernel, and the runner's lists of threads
	at("]: ", `^[A-Z][a-z]{2} [ \d]\d [\d:.]+ (?P<host>\S+) (?P<program>[^\s\[]+)\[\d+\]: `),
	at(" tid ", `^(?:## )?pid \d+ tid \d+ "{task}" `),
	at("INFO: task ", `INFO: task {task}:\d+ (?:is |<\w+> )?blocked`),
	at(" by task ", ` by task {task}:\d+(?:\.| <\w+>)?\s*$`),
	at("task:", `task:(?P<program>.{1,15}?) +state:`),
	at("Comm: ", `Comm: (?P<program>.{1,15}?) (?:Not tainted|Tainted|Kdump)`),
	at(",task=", `,task={task},pid=\d`),
	at(" process ", `(?:Kill|Killed|reaped) process \d+ \({task}\)`),
	at("victim process: ", `victim process: {task}, pid`),
	at("soft lockup", `s! \[{task}:\d+\]`),
	at(" invoked oom-killer", `^{stamp}{task} invoked oom-killer`),
	at(": page allocation failure", `^{stamp}{task}: page allocation failure`),
	at("]: segfault at ", `^{stamp}{task}\[\d+\]: segfault at `),
	at(" ip ", ` error \w+ in (?P<program>[^\s\[]+)\[`),
	at("traps: ", `traps: {task}\[\d+\] (?:.* in (?P<program>[^\s\[]+)\[)?`),
	at("]  ", `^{stamp}\[ *\d+\](?: +-?\d+){7,} {task}\s*$`),
	at("ommand line: ", `(?:^{stamp}|kernel: )(?:Kernel c|C)ommand line: (?P<parameters>.*)|[Cc]ommand line: (?P<strict>.*)`),
	at("command line parameters", `command line parameters "(?P<parameters>.*?)(?:", will be |$)`),
	at("ostname set to <", `ostname set to <(?P<host>[^>]+)>`),
	at("nfs: server ", `nfs: server (?P<host>[^\s,]+)`),
	at("CIFS", `CIFS:? (?P<strict>.*)`),
	at("ceph", `libceph: (?P<strict>.*)`),
	at("qn.", `\b[in]qn\.(?P<strict>[^\s",]+)`),
	at(".service|.scope|.slice|.socket", `(?P<strict>[\w@:.-]+)\.(?:service|scope|slice|socket)\b`),
	at(".mount", `(?P<strict>[\w@:.-]+)\.mount\b`),
	at("systemd[1]: ", `\.(?:service|scope|slice|socket|mount|timer) - (?P<strict>.*)`),

	// Pods and containers
	at(")", `{pod}_{namespace}\({uid}`),
	at("/pods/", `/pods/{namespace}_{pod}_{uid}[0-9a-f-]*(?:/{container})?`),
	at("/containers/", `/containers/{pod}_{namespace}_{container}-[0-9a-f]{64}`),
	at("k8s_", `k8s_(?:POD_|{container}_)?{pod}_{namespace}_{uid}`),
	at(`URI="/`, `URI="/(?:exec|attach|run|portForward|containerLogs|checkpoint)/{namespace}/{pod}(?:/{container})?`),
	at("PodSandboxMetadata{", `PodSandboxMetadata\{Name:{pod},`),
	at("ContainerMetadata{", `ContainerMetadata\{Name:{container},`),
	at(`uid:"`, `name:"{pod}" +uid:"`),
	at("pod network &{", `pod network &\{Name:{pod} `),
	at(" CNI network ", `pod {namespace}_{pod} (?:to|from) CNI network "{name}"`),
	at("Created container|Started container|Stopped container|Removed container|Creating container|pod sandbox", `(?:[Cc]ontainer|sandbox)(?: [0-9a-f]{64})?(?::| with infra container:) {namespace}/{pod}/(?:POD|{container})(?:["\s]|$)`),
	at("od |od: ", `\b[Pp]od:? \[?{namespace}/{pod}`),
	at("]: error ", `\[{namespace}/{pod}[/:\]]`),
	at(`Container" for "`, `Container" for "{container}"`),
	at(" in pod| probe|definition changed|was using|exceeded its", `[Cc]ontainer {container} (?:in pod|start failed in pod|failed (?:liveness|startup) probe|definition changed|was using|exceeded its)`),
	at(`exec: "`, `exec: "(?P<strict>[^"]*)"`),
	at("plugin type=|find plugin ", `(?:plugin type=|failed to find plugin )"(?P<program>[^"]+)"`),

	// Earlier runs, in the runner's user agent and in their folders
	at(" (run ", ` \(run {namespace}/{run}\)`),
	at("Z_", `(?P<keep>\d{8}T\d{6}Z)_{run}_(?P<ID>[0-9a-f]{8})`),

	// Images. Those in quotes after a key are among the labels.
	at("ing image|ed image", `(?:Pulling|Pulled|Checking|Removing|Removed) image(?: status)?: {reference}(?:"|$)`),
	at("stop pulling image ", `stop pulling image {reference}`),
	at("mage", `\b[Ii]mage(?: status)?:? (?P<image>[a-z0-9][\w.-]*(?:[:/@][\w.-]*\w)+)`),
	at("RepoTags:|RepoDigests:", `Repo(?:Tags|Digests):\[(?P<images>[^\]]*)`),
	at("repo tag|repo digest", `repo (?:tag|digest) "{reference}"`),
	at("&Image", `&Image(?:Create|Update|Delete)\{Name:{reference}`),
	at(" event name:", `Image(?:Create|Update|Delete) event name:"{reference}"`),
	at("reading manifest ", `reading manifest (?:sha256:\w+|(?P<name>[\w.-]+)) in {reference}`),
	at("docker://", `docker://(?P<image>[\w.:-]+/[\w.:/@-]*\w)`),
	at(".io/|.aws/", `(?:^|[\s"'=\[(,])(?P<image>(?:(?:docker|quay|ghcr|gcr)\.io|public\.ecr\.aws)/[\w.:/@-]*\w)`),

	// Volumes, and other objects of the API
	at("kubernetes.io~", `/kubernetes\.io~[a-z-]+/{volume}`),
	at("kubernetes.io/", `kubernetes\.io/[a-z-]+/[0-9a-f-]{32,36}-{volume}`),
	at("kubernetes.io/csi", `kubernetes\.io/csi/[^\s^"]+\^(?P<volume>[^\s"]+)`),
	at("/volume-subpaths/", `/volume-subpaths/{volume}(?:/{container})?`),
	at("/containers/", `/pods/[0-9a-f-]{32,36}/containers/{container}`),
	at("olumes=[", `olumes=\[(?P<strict>[^\]]*)`),
	at(`"/"`, `"{namespace}"/"{name}"`),
	at("/namespaces/", `/namespaces/{namespace}(?:/pods/{pod}|/[a-z]+/{name})?`),
	at("/v1/nodes/", `/v1/nodes/{node}`),
	at("system:serviceaccount:", `system:serviceaccount:{namespace}:{name}`),
	at("/", `"(?P<strict>[a-z0-9.-]+/[a-z0-9.-]+)"`),
	at("map[", `map\[(?P<strict>[^\]]*)`),
	at("arn:aws", `(?P<name>arn:aws[\w:/.+=@-]*\w)`),
	at("ertificate is ", `ertificate is (?:not )?valid for (?P<strict>[^"]*)`),

	// Hosts
	at("://", `://(?:[^\s/"]+@)?(?P<host>\[[^\]\s]+\]|\w(?:[\w.-]*\w)?)(?::\d+)?(?P<strict>[/?][^\s"']*)?`),
	at("@", `(?P<name>\w[\w.+-]*)@[a-zA-Z][\w-]*(?:\.[\w-]+)*\.(?:`+strings.Join(slices.Concat(hostEndings, wordEndings), "|")+`|[a-z]{2})\b`),
	at(":/", `(?:^|[\s"=])(?:(?P<host>[a-z][\w.-]*)|(?P<strict>[A-Z][\w.-]*)):/[^/]`), // With a capital it is mostly a field, as in RootDir:/var.
	at("lookup ", `lookup (?P<host>[\w.-]*\w)(?: on |: )`),
	at("dial ", `dial (?:tcp|udp)[46]? (?P<host>[\w.-]+):\d+(?:[:\s"]|$)`),
}

// dnsName matches the names of Kubernetes' objects.
const dnsName = `[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?`

// at takes the marks with bars between them.
func at(marks, pattern string) place {
	return place{strings.Split(marks, "|"), sync.OnceValue(func() *regexp.Regexp {
		parts := []string{"{task}", `(?P<program>.{1,15})`, "{uid}", `[0-9a-f]{8}`, "{stamp}", `(?:<\d+>\[[ \d.]+\] )?`}
		parts = append(parts, "{reference}", `(?P<image>\w(?:[\w.:/@-]*\w)?)`)
		for _, class := range Classes {
			parts = append(parts, "{"+string(class)+"}", `(?P<`+string(class)+`>`+dnsName+`)`)
		}
		return regexp.MustCompile(strings.NewReplacer(parts...).Replace(pattern))
	})}
}

func (s *Scrubber) replaceInPlaces(v *view) {
	for _, p := range places {
		if !slices.ContainsFunc(p.marks, func(mark string) bool { return strings.Contains(v.text, mark) }) {
			continue
		}
		pattern := p.pattern()
		for _, match := range pattern.FindAllStringSubmatchIndex(v.text, -1) {
			for i, group := range pattern.SubexpNames() {
				if start, end := match[2*i], match[2*i+1]; group != "" && start < end {
					s.replaceGroup(v, group, start, end)
				}
			}
		}
	}
}

func (s *Scrubber) replaceGroup(v *view, group string, start, end int) {
	switch group {
	case secretGroup:
		v.remove(start, end)
	case strictGroup:
		v.raise(start, end, strict)
	case keepGroup:
		v.raise(start, end, taken)
	case imagesGroup:
		for _, item := range listItem.FindAllStringIndex(v.text[start:end], -1) {
			s.replaceName(v, Image, start+item[0], start+item[1])
		}
	case parametersGroup:
		markParameterValues(v, start, end)
	default:
		s.replaceName(v, Class(group), start, end)
	}
}

var (
	listItem = regexp.MustCompile(`[^\s",]+`)
	// parameter may have spaces within quotes.
	parameter = regexp.MustCompile(`(?:"[^"]*"?|[^\s"])+`)
)

// markParameterValues makes the values on the kernel's command line strict. The parameters' names are the kernel's
// own words, such as "delay" and "poll", which would be replaced in every log if they were learned.
func markParameterValues(v *view, start, end int) {
	ofInit := false // After "--" come the arguments of init, where a value can stand by itself.
	for _, span := range parameter.FindAllStringIndex(v.text[start:end], -1) {
		from, to := start+span[0], start+span[1]
		name, _, hasValue := strings.Cut(v.text[from:to], "=")
		switch {
		case name == "--":
			ofInit = true
		case hasValue:
			v.raise(from+len(name), to, strict)
		case ofInit && !strings.HasPrefix(name, "-"):
			v.raise(from, to, strict)
		}
	}
}

// replaceName makes the bytes strict instead, if a part of them is dealt with.
func (s *Scrubber) replaceName(v *view, class Class, start, end int) {
	if v.isFree(start, end) {
		v.replace(start, end, s.Name(class, v.text[start:end]))
	} else {
		v.raise(start, end, strict)
	}
}
