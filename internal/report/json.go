package report

import (
	"bufio"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"golang.org/x/text/transform"
)

// JSON writes a value that may hold text from a run. Of a Result it writes all but the flame graphs.
// It writes as it encodes, which the standard package cannot do: a large fleet's JSON is several times the size of its report.
func JSON[T any](w io.Writer, value T) error {
	buffered := bufio.NewWriter(w)
	escaped := transform.NewWriter(buffered, jsonEscaper{})
	if err := jsonv2.MarshalEncode(jsontext.NewEncoder(escaped, jsonOptions, jsontext.WithIndent("    ")), value); err != nil {
		return err
	}
	if err := escaped.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

// jsonOptions encode as the standard package does.
var jsonOptions = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false))

// hidden is what does not show. Both encoders leave some of it as it is, such as the
// marks that reverse text, and terminals obey it.
func hidden(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }

// jsonEscaper replaces what is hidden in a stream of JSON with its escape.
type jsonEscaper struct{ transform.NopResetter }

func (jsonEscaper) Transform(to, from []byte, atEOF bool) (written, read int, _ error) {
	const longestEscape = len(`\ud83d\ude00`)
	for read < len(from) {
		if len(to)-written < longestEscape {
			return written, read, transform.ErrShortDst
		}
		if !atEOF && !utf8.FullRune(from[read:]) {
			return written, read, transform.ErrShortSrc
		}
		r, size := utf8.DecodeRune(from[read:])
		if read += size; !hidden(r) {
			written += utf8.EncodeRune(to[written:], r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			written += copy(to[written:], fmt.Sprintf(`\u%04x`, unit))
		}
	}
	return written, read, nil
}
