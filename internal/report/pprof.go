package report

import (
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/google/pprof/driver"
	"github.com/google/pprof/profile"
)

// PprofHandler returns pprof's own web UI for a profile. It answers only requests that
// name a loopback host, so that no web page can reach it through a name of its own.
func PprofHandler(p *profile.Profile) (http.Handler, error) {
	pages := http.NewServeMux()
	err := driver.PProf(&driver.Options{
		// The profile has its symbols, and the address is never listened on.
		Flagset: &pprofFlags{FlagSet: flag.NewFlagSet("pprof", flag.ContinueOnError), args: []string{"-http=localhost:1", "-symbolize=none", "profile"}},
		Fetch:   loaded{p},
		UI:      silent{},
		HTTPServer: func(args *driver.HTTPServerArgs) error {
			for path, handler := range args.Handlers {
				pages.Handle(path, handler)
			}
			return nil
		},
	})
	if err != nil {
		return nil, fmt.Errorf("starting pprof: %w", err)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = r.Host
		}
		if host != "localhost" && !net.ParseIP(host).IsLoopback() {
			http.Error(w, "Open this page as localhost or 127.0.0.1.", http.StatusForbidden)
			return
		}
		pages.ServeHTTP(w, r)
	}), nil
}

// pprofFlags gives pprof a command line that is not the process's.
type pprofFlags struct {
	*flag.FlagSet
	args []string
}

func (f *pprofFlags) StringList(name, value, usage string) *[]*string {
	return &[]*string{f.String(name, value, usage)}
}

func (*pprofFlags) ExtraUsage() string   { return "" }
func (*pprofFlags) AddExtraUsage(string) {}

func (f *pprofFlags) Parse(func()) []string {
	if f.FlagSet.Parse(f.args) != nil {
		return nil
	}
	return f.Args()
}

// loaded hands pprof a profile that is in memory.
type loaded struct{ profile *profile.Profile }

func (l loaded) Fetch(string, time.Duration, time.Duration) (*profile.Profile, string, error) {
	return l.profile, "", nil
}

// silent keeps pprof off the terminal. Its pages show their own errors.
type silent struct{}

func (silent) ReadLine(string) (string, error)     { return "", io.EOF }
func (silent) Print(...any)                        {}
func (silent) PrintErr(...any)                     {}
func (silent) IsTerminal() bool                    { return false }
func (silent) WantBrowser() bool                   { return false }
func (silent) SetAutoComplete(func(string) string) {}
