package analysis

import (
	"path"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

const (
	maxOutputTail = 4 << 10
	// maxOutputs bounds the script output in a report, at 400 KiB.
	maxOutputs = 100
)

// Output is the end of what a script printed.
type Output struct {
	Node string `json:"node"`
	File string `json:"file"`
	Text string `json:"text"`
	// Cut says that the file has more before Text.
	Cut bool `json:"cut,omitempty"`
}

func (r *reader) readOutputs() (outputs []Output) {
	for _, file := range r.nonEmptyFiles() {
		folder, name := path.Split(file)
		if path.Clean(folder) != artifact.ScriptFolder(path.Base(folder)) || name != artifact.ScriptStdout && name != artifact.ScriptStderr {
			continue
		}
		r.load(file, maxTextSize, func(data []byte) error {
			tail := data[max(len(data)-maxOutputTail, 0):]
			outputs = append(outputs, Output{Node: r.name, File: r.path(file), Text: strings.ToValidUTF8(string(tail), "\uFFFD"), Cut: len(tail) < len(data)})
			return nil
		})
	}
	return outputs
}
