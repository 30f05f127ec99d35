package report

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
)

// yamlBatch is how many items of a list are converted at a time.
const yamlBatch = 32

// YAML writes what JSON does. Converting takes many times the text's size in memory, so it converts an
// object member by member, and a list in that a few items at a time.
func YAML[T any](w io.Writer, value T) error {
	encoded, encoder := io.Pipe()
	defer encoded.Close()
	go func() { encoder.CloseWithError(jsonv2.MarshalWrite(encoder, value, jsonOptions)) }()
	var members map[string]yamlMember
	if jsonv2.UnmarshalRead(encoded, &members) != nil || len(members) == 0 {
		// It is no object with members, or it cannot be encoded, which this then says.
		return writeYAML(w, value)
	}
	buffered := bufio.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if err := members[name].write(buffered, name); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// yamlMember is the JSON of an object's member: its items if it is a list, or else the whole.
type yamlMember struct {
	items []jsontext.Value
	whole jsontext.Value
}

func (m *yamlMember) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() == '[' {
		return jsonv2.UnmarshalDecode(decoder, &m.items)
	}
	return jsonv2.UnmarshalDecode(decoder, &m.whole)
}

// write relies on the items of a list not being indented below its name.
func (m yamlMember) write(w io.Writer, name string) error {
	if m.whole != nil {
		return writeYAML(w, map[string]jsontext.Value{name: m.whole})
	}
	heading, failure := toYAML(map[string][]jsontext.Value{name: {}})
	if failure != nil {
		return failure
	}
	if len(m.items) > 0 {
		heading = append(bytes.TrimSuffix(heading, []byte(" []\n")), '\n')
	}
	_, failure = w.Write(heading)
	type converted struct {
		text []byte
		err  error
	}
	// It fails only when its context ends.
	_ = analysis.InOrder(context.Background(), slices.Collect(slices.Chunk(m.items, yamlBatch)), func(batch []jsontext.Value) (c converted) {
		c.text, c.err = toYAML(batch)
		return c
	}, func(c converted) {
		if failure = cmp.Or(failure, c.err); failure == nil {
			_, failure = w.Write(c.text)
		}
	})
	return failure
}

func writeYAML[T any](w io.Writer, value T) error {
	text, err := toYAML(value)
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}

func toYAML[T any](value T) ([]byte, error) {
	encoded, err := jsonv2.Marshal(value, jsonOptions)
	if err == nil {
		// YAML's parser refuses control characters.
		encoded, err = yaml.JSONToYAML(escapeForYAML(encoded))
	}
	if err == nil && bytes.ContainsFunc(encoded, hidden) {
		encoded, err = quoteHidden(encoded)
	}
	return escapeForYAML(encoded), err
}

// escapeForYAML escapes what is hidden, without the surrogate pairs of JSON, which YAML lacks.
func escapeForYAML(encoded []byte) []byte {
	safe := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		if hidden(r) {
			safe = fmt.Appendf(safe, `\U%08x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}

// quoteHidden puts the strings that need an escape in double quotes, the only style that has escapes.
func quoteHidden(encoded []byte) ([]byte, error) {
	var document yamlv3.Node
	if err := yamlv3.Unmarshal(encoded, &document); err != nil {
		return nil, err
	}
	var quote func(*yamlv3.Node)
	quote = func(node *yamlv3.Node) {
		if strings.ContainsFunc(node.Value, hidden) {
			node.Style = yamlv3.DoubleQuotedStyle
		}
		for _, child := range node.Content {
			quote(child)
		}
	}
	quote(&document)
	return yamlv3.Marshal(&document)
}
