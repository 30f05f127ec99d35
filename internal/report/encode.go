package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// JSON writes a value that may hold text from a run. Of a Result it writes all but the flame graphs.
func JSON[T any](w io.Writer, value T) error {
	encoded, err := encodeJSON(value)
	if err == nil {
		_, err = w.Write(escapeHidden(encoded, jsonEscape))
	}
	return err
}

// YAML writes what JSON does.
func YAML[T any](w io.Writer, value T) error {
	encoded, err := encodeJSON(value)
	if err == nil {
		// YAML's parser refuses control characters.
		encoded, err = yaml.JSONToYAML(escapeHidden(encoded, yamlEscape))
	}
	if err == nil && bytes.ContainsFunc(encoded, hidden) {
		encoded, err = quoteHidden(encoded)
	}
	if err == nil {
		_, err = w.Write(escapeHidden(encoded, yamlEscape))
	}
	return err
}

func encodeJSON[T any](value T) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "    ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return encoded.Bytes(), err
}

// hidden is what does not show. Both encoders leave some of it as it is, such as the
// marks that reverse text, and terminals obey it.
func hidden(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }

func escapeHidden(encoded []byte, escape func([]byte, rune) []byte) []byte {
	safe := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		if hidden(r) {
			safe = escape(safe, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}

func jsonEscape(text []byte, r rune) []byte {
	for _, unit := range utf16.AppendRune(nil, r) {
		text = fmt.Appendf(text, `\u%04x`, unit)
	}
	return text
}

// yamlEscape differs since YAML has no surrogate pairs.
func yamlEscape(text []byte, r rune) []byte { return fmt.Appendf(text, `\U%08x`, r) }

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
