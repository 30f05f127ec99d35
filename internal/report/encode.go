package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"sigs.k8s.io/yaml"
)

// JSON writes a value that may hold text from a run. Of a Result it writes all but the flame graphs.
func JSON[T any](w io.Writer, value T) error {
	encoded, err := escapedJSON(value, func(text []byte, r rune) []byte {
		for _, unit := range utf16.AppendRune(nil, r) {
			text = fmt.Appendf(text, `\u%04x`, unit)
		}
		return text
	})
	if err == nil {
		_, err = w.Write(encoded)
	}
	return err
}

// YAML writes what JSON does.
func YAML[T any](w io.Writer, value T) error {
	// YAML has no surrogate pairs.
	encoded, err := escapedJSON(value, func(text []byte, r rune) []byte { return fmt.Appendf(text, `\U%08x`, r) })
	if err == nil {
		encoded, err = yaml.JSONToYAML(encoded)
	}
	if err == nil {
		_, err = w.Write(encoded)
	}
	return err
}

// escapedJSON passes all that does not show to escape. encoding/json leaves DEL and the
// C1 controls as they are, which some terminals obey and YAML's parser refuses.
func escapedJSON[T any](value T, escape func([]byte, rune) []byte) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "    ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	safe := make([]byte, 0, encoded.Len())
	for _, r := range encoded.String() {
		if r == '\n' || unicode.IsGraphic(r) {
			safe = utf8.AppendRune(safe, r)
		} else {
			safe = escape(safe, r)
		}
	}
	return safe, nil
}
