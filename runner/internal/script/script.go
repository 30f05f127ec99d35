// Package script holds the built-in scripts, and makes a script's text ready to run.
package script

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// Path is a script's PATH.
const Path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

//go:embed *.sh
var files embed.FS

// BuiltIn returns a built-in script's text.
func BuiltIn(name v1alpha2.ScriptName) ([]byte, error) {
	library, err := files.ReadFile("sampling.sh")
	if err != nil {
		return nil, err
	}
	body, err := files.ReadFile(string(name) + ".sh")
	return append(library, body...), err
}

// Script is ready to run.
type Script struct {
	Text []byte
	// Interpreter is the command that takes the text's file as its last argument. Unlike
	// the file itself, that can be run from a disk that is mounted noexec.
	Interpreter []string
}

// Parse undoes what editors do to a script, and finds its interpreter: the one that its
// first line names, or else bash.
func Parse(text []byte) (Script, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), text)
	if err != nil {
		return Script{}, err
	}
	text = withUnixLineEnds(text)
	first, _, _ := bytes.Cut(bytes.TrimSpace(text), []byte("\n"))
	if len(first) == 0 {
		return Script{}, errors.New("it is empty")
	}
	candidates, argument := []string{"bash", "sh"}, ""
	if line, ok := strings.CutPrefix(string(first), "#!"); ok && strings.TrimSpace(line) != "" {
		program := strings.Fields(line)[0]
		// As in the kernel, the rest of the line is one argument.
		candidates, argument = []string{program, path.Base(program)}, strings.TrimSpace(strings.TrimSpace(line)[len(program):])
	}
	program, found := find(candidates)
	if !found {
		return Script{}, fmt.Errorf("its interpreter %s is not installed", candidates[0])
	}
	s := Script{Text: text, Interpreter: []string{program}}
	if argument != "" {
		s.Interpreter = append(s.Interpreter, argument)
	}
	return s, nil
}

var windowsLineEnd = regexp.MustCompile(`\r+\n`)

// withUnixLineEnds takes a lone CR for a line end only if they are at least as many as the LFs.
// In any other script it is a character that the author typed.
func withUnixLineEnds(text []byte) []byte {
	cr, lf := []byte("\r"), []byte("\n")
	if text = windowsLineEnd.ReplaceAllLiteral(text, lf); bytes.Count(text, cr) >= bytes.Count(text, lf) {
		return bytes.ReplaceAll(text, cr, lf)
	}
	return text
}

// find returns the first of the programs that exists, by its absolute path or on Path.
func find(programs []string) (string, bool) {
	for _, program := range programs {
		for dir := range strings.SplitSeq(Path, ":") {
			if path.IsAbs(program) {
				dir = "/"
			}
			if found, err := exec.LookPath(path.Join(dir, program)); err == nil {
				return found, true
			}
		}
	}
	return "", false
}
