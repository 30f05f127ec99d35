package analysis

import (
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// ShortName drops the import path from a function's name, but for its last element.
func ShortName(function string) string {
	end := strings.IndexAny(function, "([")
	if end < 0 {
		end = len(function)
	}
	return function[strings.LastIndexByte(function[:end], '/')+1:]
}

// inStandardLibrary goes by the import path, whose first element has a dot everywhere else.
func inStandardLibrary(function string) bool {
	function, _, _ = strings.Cut(function, "[")
	first, _, nested := strings.Cut(function, "/")
	if nested {
		return !strings.Contains(first, ".")
	}
	return !strings.HasPrefix(function, "main.")
}

// SiteOf returns the innermost function outside the standard library, which says
// more about a wait or an allocation than the innermost of all.
func SiteOf(stack []string) string {
	for _, function := range stack {
		if !inStandardLibrary(function) {
			return function
		}
	}
	if len(stack) == 0 {
		return evidence.UnknownFunction
	}
	return stack[len(stack)-1]
}

// The kubelet's CRI client moved to its own module in Kubernetes 1.31.
var criClientMarks = []string{"k8s.io/cri-client/pkg.(*remote", "/kubelet/cri/remote.(*remote"}

// RuntimeCall returns the CRI method that a stack is in, if any.
func RuntimeCall(stack []string) string {
	for _, function := range slices.Backward(stack) {
		if slices.ContainsFunc(criClientMarks, func(mark string) bool { return strings.Contains(function, mark) }) {
			_, method, _ := strings.Cut(function, ").")
			method, _, _ = strings.Cut(method, ".")
			return method
		}
	}
	return ""
}
