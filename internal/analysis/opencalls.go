package analysis

import (
	"regexp"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// OpenCall is the calls of one CRI method that are under way in one function, in a daemon's last dump.
type OpenCall struct {
	Node string `json:"node"`
	// Daemon is the kubelet for calls that it makes, and a runtime for those that it serves.
	Daemon artifact.Daemon `json:"daemon"`
	Method string          `json:"method"`
	Count  int             `json:"count"`
	// Minutes is the longest wait. Go tells only of a minute or more.
	Minutes int `json:"minutes"`
	// Unmoved counts those that were there in every dump, of two or more.
	Unmoved int `json:"unmoved"`
	// Function is where the runtime works on such a call, or else what in the kubelet made it.
	Function string `json:"function"`
}

// criHandler matches the generated function through which a runtime serves a call.
var criHandler = regexp.MustCompile(`\._(?:Runtime|Image)Service_(\w+)_Handler$`)

// OpenCalls returns those in the node's dumps, but for streams, which are meant to last.
func (e *Examination) OpenCalls() (calls []OpenCall) {
	indexOf := map[OpenCall]int{}
	for _, daemon := range Daemons {
		for _, g := range e.Dumps[daemon].Groups.Sorted() {
			call := OpenCall{Node: e.Name, Daemon: daemon}
			call.Method, call.Function = criCall(g.Stack)
			if call.Method == "" || call.Method == "GetContainerEvents" || strings.HasPrefix(call.Method, "Stream") {
				continue
			}
			i, seen := indexOf[call]
			if !seen {
				i, indexOf[call], calls = len(calls), len(calls), append(calls, call)
			}
			calls[i].Count += g.Count
			calls[i].Unmoved += g.Unmoved
			calls[i].Minutes = max(calls[i].Minutes, g.WaitMinutes)
		}
	}
	return calls
}

// criCall returns the CRI method that a stack calls or serves, and the function that tells most about it.
func criCall(stack []string) (method, function string) {
	if method := RuntimeCall(stack); method != "" {
		for _, caller := range stack {
			if strings.Contains(caller, "/pkg/kubelet") && !strings.Contains(caller, "/kuberuntime.") && !strings.Contains(caller, "/cri/remote.") {
				return method, caller
			}
		}
		return method, SiteOf(stack)
	}
	for _, name := range slices.Backward(stack) {
		if match := criHandler.FindStringSubmatch(name); match != nil {
			return match[1], SiteOf(stack)
		}
	}
	return "", ""
}
