package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/script"
	"github.com/nodeobs/node-observability-operator/runner/internal/supervise"
	"github.com/nodeobs/node-observability-operator/runner/internal/wait"
)

const (
	maxScriptEntries = 1000
	measureInterval  = 100 * time.Millisecond
)

// What a script's scratch directory holds.
const (
	scriptFile   = "script"
	scriptOutput = "output"
	scriptTemp   = "tmp"
)

// FindScript returns the text of one of the administrator's scripts, or fs.ErrNotExist.
type FindScript func(v1alpha2.ScriptName) ([]byte, error)

// scripts runs those that a collection names, side by side.
func scripts(find FindScript) collect.Source {
	return collect.Source{
		Name:  "scripts",
		Scope: collect.Node,
		Phase: collect.Throughout,
		// That much output can be saved within protocol.StopGrace on a slow disk.
		Budget:   collect.Budget{Time: 30 * time.Second, Bytes: 512 << 20},
		AskedFor: func(c *v1alpha2.Collection) bool { return len(c.Scripts) > 0 },
		Take: func(ctx context.Context, w *collect.Work) error {
			var running sync.WaitGroup
			for _, name := range w.Scripts {
				own := w.Named("script " + string(name))
				running.Go(func() { own.Report(runScript(ctx, own, name, find)) })
			}
			running.Wait()
			return nil
		},
	}
}

func (find FindScript) load(name v1alpha2.ScriptName) (script.Script, error) {
	text, err := []byte(nil), fs.ErrNotExist
	if name.BuiltIn() {
		text, err = script.BuiltIn(name)
	} else if find != nil && artifact.CheckName(string(name)) == nil {
		text, err = find(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return script.Script{}, protocol.Faultf(v1alpha2.ReasonScriptNotFound, "its ConfigMap or key is missing")
	} else if err != nil {
		return script.Script{}, protocol.Faultf(v1alpha2.ReasonScriptNotFound, "%w", err)
	}
	s, err := script.Parse(text)
	if err != nil {
		return s, protocol.Faultf(v1alpha2.ReasonScriptFailed, "%s cannot run: %w", name, err)
	}
	return s, nil
}

// scriptRun is one script's run.
type scriptRun struct {
	*collect.Work
	name           v1alpha2.ScriptName
	quota          hostdir.Quota
	scratch        *hostdir.Scratch
	stdout, stderr *stream
	// kill stops the script at once, and says why.
	kill context.CancelCauseFunc
}

// runScript runs a script, and keeps what it wrote however it ends.
func runScript(ctx context.Context, w *collect.Work, name v1alpha2.ScriptName, find FindScript) error {
	s, err := find.load(name)
	if err != nil {
		return err
	}
	if w.Host.Root == protocol.UnmountedHostRoot && !name.BuiltIn() { // Those that are built in do not use HOST_ROOT.
		w.Named("").Warn(protocol.Faultf(v1alpha2.ReasonPrivateRoot, "")) // With a name, the script would be listed as incomplete.
	}
	// All scripts' files together get at most half of the room, so that profiles fit beside them.
	size := min(w.MaxFileSize(), w.Folder.Room()/int64(2*len(w.Scripts)))
	killed, kill := context.WithCancelCause(context.WithoutCancel(ctx))
	defer kill(nil)
	r := &scriptRun{Work: w, name: name, quota: hostdir.Quota{Bytes: size, Entries: maxScriptEntries}, kill: kill}

	if r.scratch, err = w.Folder.Scratch(artifact.ScriptFolder(string(name)), r.quota, scriptOutput, scriptTemp); err != nil {
		return collect.StorageFault(err)
	}
	defer func() { w.Warn(collect.StorageFault(r.scratch.Close())) }()
	if err := os.WriteFile(r.scratch.Path(scriptFile), s.Text, 0o600); err != nil {
		return collect.StorageFault(err)
	}
	if r.stdout, err = r.newStream(artifact.ScriptStdout); err != nil {
		return collect.StorageFault(err)
	}
	defer r.stdout.File.Discard()
	if r.stderr, err = r.newStream(artifact.ScriptStderr); err != nil {
		return collect.StorageFault(err)
	}
	defer r.stderr.File.Discard()

	w.Log.Info("Running", "script", name)
	code, failure := r.execute(ctx, killed, s)
	w.Report(collect.StorageFault(r.keep(code, failure == nil)))
	return failure
}

func (r *scriptRun) file(name string) string {
	return path.Join(artifact.ScriptFolder(string(r.name)), name)
}

// execute returns the exit code, which is negative if there is none, and why the script fell short.
func (r *scriptRun) execute(ctx, killed context.Context, s script.Script) (int, error) {
	allowed := r.Duration.Duration + r.Budget.Time
	running, cancel := context.WithTimeout(ctx, allowed)
	defer cancel()
	hostRoot, _ := filepath.Abs(r.Host.Root)

	stopMeasuring := r.keepMeasuring()
	code, err := supervise.Run(killed, supervise.Command{
		Args: append(s.Interpreter, r.scratch.Path(scriptFile)),
		Env: []string{
			"OUTPUT_DIR=" + r.scratch.Path(scriptOutput),
			fmt.Sprintf("DURATION_SECONDS=%d", r.Duration.Duration/time.Second),
			"NODE_NAME=" + r.NodeName,
			"HOST_ROOT=" + hostRoot,
			"PATH=" + script.Path,
			"HOME=" + r.scratch.Path(scriptTemp),
			"TMPDIR=" + r.scratch.Path(scriptTemp),
		},
		Dir:         r.scratch.Path(scriptOutput),
		MaxFileSize: r.quota.Bytes,
		Stdout:      r.stdout,
		Stderr:      r.stderr,
		Finish:      running.Done(),
	})
	interruption := running.Err()
	stopMeasuring()
	if err != nil {
		code = -1
	}

	switch flood := context.Cause(killed); {
	case errors.Is(flood, hostdir.ErrOverQuota):
		return code, protocol.Faultf(v1alpha2.ReasonScriptFailed, "%s was stopped, as %w", r.name, flood)
	case flood != nil:
		return code, collect.StorageFault(flood)
	case errors.Is(interruption, context.Canceled):
		return code, interruption
	case interruption != nil:
		return code, protocol.Faultf(v1alpha2.ReasonScriptFailed, "%s was stopped, as it still ran %s after the duration", r.name, r.Budget.Time)
	case err != nil:
		return code, protocol.Faultf(v1alpha2.ReasonScriptFailed, "%s: %w", r.name, err)
	case code != 0:
		return code, protocol.Faultf(v1alpha2.ReasonScriptFailed, "%s exited with %d%s", r.name, code, r.stderr.lastLine())
	}
	return code, nil
}

// keepMeasuring kills the script if its files pass a limit. stop measures a last time.
func (r *scriptRun) keepMeasuring() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var measuring sync.WaitGroup
	measuring.Go(func() {
		for last := false; !last; {
			last = wait.Sleep(ctx, measureInterval) != nil
			if err := r.scratch.Measure(); err != nil {
				r.kill(err)
				return
			}
		}
	})
	return func() {
		cancel()
		measuring.Wait()
	}
}

// keep saves what the script left. A script that failed with nothing but an error
// message has collected nothing.
func (r *scriptRun) keep(code int, succeeded bool) error {
	stdoutErr, stderrErr, codeErr := r.stdout.File.Commit(), r.stderr.File.Commit(), error(nil)
	if code >= 0 {
		codeErr = r.Folder.WriteFile(r.file(artifact.ScriptExitCode), fmt.Appendln(nil, code), hostdir.Since(time.Now()))
	}
	files, skipped, err := r.scratch.Adopt(scriptOutput, artifact.ScriptStdout, artifact.ScriptStderr, artifact.ScriptExitCode)
	r.Log.Info("Ran", "script", r.name, "exitCode", code, "files", len(files), "notRegularFiles", skipped)
	if stdoutErr == nil && (r.stdout.Written > 0 || succeeded && len(files) == 0) {
		files = append(files, r.file(artifact.ScriptStdout))
	}
	r.Count(files...)
	return cmp.Or(stdoutErr, stderrErr, codeErr, err)
}

// stream is a script's standard output or error.
type stream struct {
	collect.CappedWriter
	name string
	kill context.CancelCauseFunc
}

func (r *scriptRun) newStream(name string) (*stream, error) {
	file, err := r.Folder.Create(r.file(name))
	if err != nil {
		return nil, err
	}
	return &stream{CappedWriter: collect.CappedWriter{File: file, Limit: r.quota.Bytes / 8}, name: name, kill: r.kill}, nil
}

func (s *stream) Write(p []byte) (int, error) {
	n, err := s.CappedWriter.Write(p)
	if err != nil && s.Written == s.Limit {
		s.kill(fmt.Errorf("%w: the limit for %s is %s", hostdir.ErrOverQuota, s.name, hostdir.Size(s.Limit)))
	} else if err != nil {
		s.kill(err)
	}
	return n, err
}

// lastLine returns the last line, to end a message with.
func (s *stream) lastLine() string {
	const most = 160
	tail, _ := io.ReadAll(io.NewSectionReader(s.File.Contents(), max(0, s.Written-most), most))
	if tail = bytes.TrimSpace(tail); len(tail) == 0 {
		return ""
	}
	return fmt.Sprintf(" (%s)", tail[bytes.LastIndexByte(tail, '\n')+1:])
}
