// Package excerpt fits another program's words into a message.
package excerpt

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var urlCredentials = regexp.MustCompile(`://[^\s/]*@`)

// Of makes outside text fit for a message: one line of printable characters,
// at most limit bytes long. It cuts out the middle, as an error ends with its cause
// and a message with its remedy. It hides the credentials in a URL, as a policy that
// refuses a pod may quote its proxy variables.
func Of(text string, limit int) string {
	const ellipsis = "..."
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || r == utf8.RuneError || !unicode.IsPrint(r) })
	text = urlCredentials.ReplaceAllLiteralString(strings.Join(words, " "), "://***@")
	switch {
	case len(text) <= limit:
		return text
	case limit <= len(ellipsis):
		return ""
	default:
		end := (limit - len(ellipsis)) / 2
		start := limit - len(ellipsis) - end
		return strings.ToValidUTF8(text[:start]+ellipsis+text[len(text)-end:], "")
	}
}
