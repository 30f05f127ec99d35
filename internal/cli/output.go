package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/nodeobs/node-observability-operator/internal/report"
)

// format is the value of -o. It is empty for text.
type format string

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(typed string) error {
	if *f = format(strings.ToLower(typed)); *f != "json" && *f != "yaml" {
		return errors.New("write json or yaml")
	}
	return nil
}

func (p *plugin) addFormatFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(&p.format, "output", "o", "json or yaml")
	completeFlag(cmd, "output", oneOf("json", "yaml"))
}

// hideBut keeps the help short. The hidden flags still work.
func hideBut(flags *pflag.FlagSet, shown ...string) {
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	for _, name := range shown {
		flags.Lookup(name).Hidden = false
	}
}

// encode prints a value in the format of -o, or else in YAML.
func (p *plugin) encode(value any) error {
	if p.format == "json" {
		return report.JSON(p.streams.Out, value)
	}
	return report.YAML(p.streams.Out, value)
}

// progressf prints a line of progress, or a suggestion, unless --quiet is given.
func (p *plugin) progressf(format string, args ...any) {
	if !p.quiet {
		p.notef(format, args...)
	}
}

// notef prints a problem, or something else that the user must know even with --quiet.
func (p *plugin) notef(format string, args ...any) { fmt.Fprintf(p.errOut, format+"\n", args...) }

// safeWriter keeps escape sequences in a name or message from acting on the terminal. It
// is safe for concurrent use.
type safeWriter struct {
	w  io.Writer
	mu *sync.Mutex
}

func (i safeWriter) Write(text []byte) (int, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	_, err := io.WriteString(i.w, strings.Map(func(r rune) rune {
		if r == '\n' || unicode.IsGraphic(r) {
			return r
		}
		return '?'
	}, string(text)))
	return len(text), err
}

// oneLine joins the lines of a text that must not pass for several.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// table aligns columns as kubectl does.
func table(w io.Writer, rows [][]string) {
	var text strings.Builder
	aligned := printers.GetNewTabWriter(&text)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = oneLine(strings.ToValidUTF8(cell, "?"))
		}
		fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	aligned.Flush()
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

func age(t time.Time) string { return duration.HumanDuration(time.Since(t)) }
