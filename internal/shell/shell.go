// Package shell spells the commands that messages suggest, so that they can be pasted.
package shell

import (
	"regexp"
	"strings"
	"unicode"
)

var plain = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Word keeps text one argument, on one line.
func Word(text string) string {
	if plain.MatchString(text) {
		return text
	}
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Command joins words into a command line.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Word(word)
	}
	return strings.Join(quoted, " ")
}
