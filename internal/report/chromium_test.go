package report

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// browser drives one tab of headless Chromium, through the DevTools protocol on a pipe.
type browser struct {
	t        *testing.T
	commands *os.File
	answers  *bufio.Reader
	session  string
	lastID   int
	loaded   bool
	// requests are the URLs that the page asked for, and complaints all that reached its console.
	requests, complaints []string
}

type devtoolsMessage struct {
	ID                    int
	Method                string
	Params, Result, Error json.RawMessage
}

func startBrowser(t *testing.T) *browser {
	if os.Getenv("NODEOBS_TEST_FULL") != "true" {
		t.Skip("The browser tests run in `make test-full`.")
	}
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v. Install it; on Debian: apt-get install chromium", err)
	}
	// Chromium's helpers write here for a moment after it has ended, which t.TempDir would count as a failure.
	home, err := os.MkdirTemp("", "chromium-")
	must(t, err)
	cmd := exec.Command(program, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--remote-debugging-pipe", "--user-data-dir="+home)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	itsInput, commands, errIn := os.Pipe()
	answers, itsOutput, errOut := os.Pipe()
	cmd.ExtraFiles = []*os.File{itsInput, itsOutput}
	must(t, errors.Join(errIn, errOut, cmd.Start(), itsInput.Close(), itsOutput.Close(), answers.SetReadDeadline(time.Now().Add(5*time.Minute))))
	t.Cleanup(func() {
		commands.Close() // It ends when its input does.
		_ = cmd.Wait()
		answers.Close()
		os.RemoveAll(home)
	})

	b := &browser{t: t, commands: commands, answers: bufio.NewReader(answers)}
	target := call[struct{ TargetID string }](b, "Target.createTarget", `{"url": "about:blank"}`)
	b.session = call[struct{ SessionID string }](b, "Target.attachToTarget", `{"targetId": %q, "flatten": true}`, target.TargetID).SessionID
	for _, domain := range []string{"Page", "Network", "Runtime", "Log"} {
		b.do(domain+".enable", "{}")
	}
	b.do("Emulation.setDeviceMetricsOverride", `{"width": 1280, "height": 1400, "deviceScaleFactor": 1, "mobile": false}`)
	return b
}

// call sends a command, whose params are a format for args, and returns its result.
func call[R any](b *browser, method, params string, args ...any) (result R) {
	b.t.Helper()
	b.lastID++
	_, err := fmt.Fprintf(b.commands, `{"id": %d, "sessionId": %q, "method": %q, "params": %s}`+"\x00", b.lastID, b.session, method, fmt.Sprintf(params, args...))
	must(b.t, err)
	for {
		if message := b.next(); message.ID == b.lastID {
			if message.Error != nil {
				b.t.Fatalf("%s: %s", method, message.Error)
			}
			must(b.t, json.Unmarshal(message.Result, &result))
			return result
		}
	}
}

func (b *browser) do(method, params string, args ...any) {
	b.t.Helper()
	call[struct{}](b, method, params, args...)
}

func (b *browser) next() (message devtoolsMessage) {
	b.t.Helper()
	data, err := b.answers.ReadBytes(0)
	must(b.t, err)
	must(b.t, json.Unmarshal(data[:len(data)-1], &message))
	switch message.Method {
	case "Page.loadEventFired":
		b.loaded = true
	case "Network.requestWillBeSent":
		var params struct{ Request struct{ URL string } }
		must(b.t, json.Unmarshal(message.Params, &params))
		b.requests = append(b.requests, params.Request.URL)
	case "Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Page.javascriptDialogOpening":
		b.complaints = append(b.complaints, string(message.Params))
	}
	return message
}

// open loads a page from a file, and returns the file's URL.
func (b *browser) open(page string) string {
	b.t.Helper()
	file := filepath.Join(b.t.TempDir(), "page.html")
	must(b.t, os.WriteFile(file, []byte(page), 0o644))
	b.loaded, b.requests, b.complaints = false, nil, nil
	b.do("Page.navigate", `{"url": %q}`, "file://"+file)
	for !b.loaded {
		b.next()
	}
	return "file://" + file
}

// evaluate returns an expression's value once the page has drawn what is pending.
func evaluate[R any](b *browser, expression string) R {
	b.t.Helper()
	expression = "new Promise((done) => requestAnimationFrame(() => setTimeout(done))).then(() => " + expression + ")"
	answer := call[struct {
		Result           struct{ Value R }
		ExceptionDetails json.RawMessage
	}](b, "Runtime.evaluate", `{"expression": %q, "returnByValue": true, "awaitPromise": true}`, expression)
	if answer.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, answer.ExceptionDetails)
	}
	return answer.Result.Value
}

// element is an expression for the first match of a selector whose text has a part.
func element(selector, part string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q))", selector, part)
}

// click presses the mouse in the middle of an element.
func (b *browser) click(element string) {
	b.t.Helper()
	box := evaluate[struct{ X, Y, Width, Height float64 }](b, "{ const e = "+element+"; e.scrollIntoView({block: 'center'}); return e.getBoundingClientRect().toJSON(); }")
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		b.do("Input.dispatchMouseEvent", `{"type": %q, "x": %f, "y": %f, "button": "left", "clickCount": 1}`, kind, box.X+box.Width/2, box.Y+box.Height/2)
	}
}

func (b *browser) setScheme(scheme string) {
	b.do("Emulation.setEmulatedMedia", `{"features": [{"name": "prefers-color-scheme", "value": %q}]}`, scheme)
}

// screenshot goes where `go test -artifacts` keeps it.
func (b *browser) screenshot(name string) {
	b.t.Helper()
	evaluate[bool](b, "(scrollTo(0, 0), true)")
	png := call[struct{ Data []byte }](b, "Page.captureScreenshot", "{}").Data
	must(b.t, os.WriteFile(filepath.Join(b.t.ArtifactDir(), strings.ReplaceAll(name, " ", "-")+".png"), png, 0o644))
}
