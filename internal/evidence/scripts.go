package evidence

import (
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

const maxOutputTail = 4 << 10

// Output is the end of what a script printed.
type Output struct {
	Node string `json:"node"`
	File string `json:"file"`
	Text string `json:"text"`
	// Cut says that the file has more before Text.
	Cut bool `json:"cut,omitempty"`
}

// ReadOutputs returns the end of each script's standard output and standard error, unless that is empty.
func ReadOutputs(r *bundle.Reader) (outputs []Output) {
	for _, file := range r.NonEmptyFiles() {
		if kind, _ := artifact.Identify(file); kind != artifact.ScriptOutput && kind != artifact.ScriptErrors {
			continue
		}
		r.Load(file, bundle.MaxFileSize, func(data []byte) error {
			tail := data[max(len(data)-maxOutputTail, 0):]
			outputs = append(outputs, Output{Node: r.Name, File: r.Path(file), Text: strings.ToValidUTF8(string(tail), "\uFFFD"), Cut: len(tail) < len(data)})
			return nil
		})
	}
	return outputs
}
