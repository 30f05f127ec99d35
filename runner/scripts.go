package runner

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
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
	"github.com/nodeobs/node-observability-operator/runner/internal/script"
	"github.com/nodeobs/node-observability-operator/runner/internal/supervise"
)

const (
	// maxScriptOutput can be saved within protocol.StopGrace on a slow disk.
	maxScriptOutput  = 512 << 20
	maxScriptEntries = 1000
	measureInterval  = 100 * time.Millisecond
)

// What a script's scratch directory holds.
const (
	scriptFile   = "script"
	scriptOutput = "output"
	scriptTemp   = "tmp"
)

// ScriptSource returns the text of one of the administrator's scripts, or fs.ErrNotExist.
type ScriptSource func(v1alpha2.ScriptName) ([]byte, error)

// ScriptsIn finds each script in dir, under its name.
func ScriptsIn(dir string) ScriptSource {
	return func(name v1alpha2.ScriptName) ([]byte, error) { return os.ReadFile(filepath.Join(dir, string(name))) }
}

func (source ScriptSource) load(name v1alpha2.ScriptName) (script.Script, error) {
	text, err := []byte(nil), fs.ErrNotExist
	if name.BuiltIn() {
		text, err = script.BuiltIn(name)
	} else if source != nil && artifact.CheckName(string(name)) == nil {
		text, err = source(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return script.Script{}, because(v1alpha2.ReasonScriptNotFound, "its ConfigMap or key is missing")
	} else if err != nil {
		return script.Script{}, reasoned{v1alpha2.ReasonScriptNotFound, err}
	}
	s, err := script.Parse(text)
	if err != nil {
		return s, because(v1alpha2.ReasonScriptFailed, "%s cannot run: %w", name, err)
	}
	return s, nil
}

// scriptRun is one script's run.
type scriptRun struct {
	*collector
	name           v1alpha2.ScriptName
	quota          hostdir.Quota
	scratch        *hostdir.Scratch
	stdout, stderr *stream
	// kill stops the script at once, and says why.
	kill context.CancelCauseFunc
}

// runScript runs a script, and keeps what it wrote however it ends.
func (c *collector) runScript(ctx context.Context, name v1alpha2.ScriptName, source ScriptSource) error {
	s, err := source.load(name)
	if err != nil {
		return err
	}
	// All scripts' files together get at most half of the room, so that profiles fit beside them.
	size := min(c.share(maxScriptOutput), c.folder.Room()/int64(2*len(c.Scripts)))
	killed, kill := context.WithCancelCause(context.WithoutCancel(ctx))
	defer kill(nil)
	r := &scriptRun{collector: c, name: name, quota: hostdir.Quota{Bytes: size, Entries: maxScriptEntries}, kill: kill}

	if r.scratch, err = c.folder.Scratch(artifact.ScriptFolder(string(name)), r.quota, scriptOutput, scriptTemp); err != nil {
		return storageError(err)
	}
	defer func() { c.tally.warn("", r.item(), storageError(r.scratch.Close())) }()
	if err := os.WriteFile(r.scratch.Path(scriptFile), s.Text, 0o600); err != nil {
		return storageError(err)
	}
	if r.stdout, err = r.newStream(artifact.ScriptStdout); err != nil {
		return storageError(err)
	}
	defer r.stdout.file.Discard()
	if r.stderr, err = r.newStream(artifact.ScriptStderr); err != nil {
		return storageError(err)
	}
	defer r.stderr.file.Discard()

	c.log.Info("Running", "script", name)
	code, failure := r.execute(ctx, killed, s)
	c.tally.fail("", r.item(), storageError(r.keep(code, failure == nil)))
	return failure
}

func scriptItem(name v1alpha2.ScriptName) string { return "script " + string(name) }

func (r *scriptRun) item() string { return scriptItem(r.name) }

func (r *scriptRun) file(name string) string {
	return path.Join(artifact.ScriptFolder(string(r.name)), name)
}

// execute returns the exit code, which is negative if there is none, and why the script fell short.
func (r *scriptRun) execute(ctx, killed context.Context, s script.Script) (int, error) {
	allowed := r.Duration.Duration + r.patience.overrun
	running, cancel := context.WithTimeout(ctx, allowed)
	defer cancel()
	hostRoot, _ := filepath.Abs(r.host.Root)

	stopMeasuring := r.keepMeasuring()
	code, err := supervise.Run(killed, supervise.Command{
		Args: append(s.Interpreter, r.scratch.Path(scriptFile)),
		Env: []string{
			"OUTPUT_DIR=" + r.scratch.Path(scriptOutput),
			fmt.Sprintf("DURATION_SECONDS=%d", r.Duration.Duration/time.Second),
			"NODE_NAME=" + r.node,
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
		return code, because(v1alpha2.ReasonScriptFailed, "%s was stopped, as %w", r.name, flood)
	case flood != nil:
		return code, storageError(flood)
	case errors.Is(interruption, context.Canceled):
		return code, interruption
	case interruption != nil:
		return code, because(v1alpha2.ReasonScriptFailed, "%s was stopped, as it still ran %s after the duration", r.name, r.patience.overrun)
	case err != nil:
		return code, because(v1alpha2.ReasonScriptFailed, "%s: %w", r.name, err)
	case code != 0:
		return code, because(v1alpha2.ReasonScriptFailed, "%s exited with %d%s", r.name, code, r.stderr.lastWords())
	}
	return code, nil
}

// keepMeasuring kills the script if its files pass a limit. stop measures a last time.
func (r *scriptRun) keepMeasuring() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var measuring sync.WaitGroup
	measuring.Go(func() {
		for last := false; !last; {
			last = sleep(ctx, measureInterval) != nil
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
	stdoutErr, stderrErr, codeErr := r.stdout.file.Commit(), r.stderr.file.Commit(), error(nil)
	if code >= 0 {
		codeErr = r.folder.WriteFile(r.file(artifact.ScriptExitCode), fmt.Appendln(nil, code), hostdir.Since(time.Now()))
	}
	files, skipped, err := r.scratch.Adopt(scriptOutput, artifact.ScriptStdout, artifact.ScriptStderr, artifact.ScriptExitCode)
	r.log.Info("Ran", "script", r.name, "exitCode", code, "files", len(files), "notRegularFiles", skipped)
	if stdoutErr == nil && (r.stdout.written > 0 || succeeded && len(files) == 0) {
		files = append(files, r.file(artifact.ScriptStdout))
	}
	r.tally.countQuietly(files)
	return cmp.Or(stdoutErr, stderrErr, codeErr, err)
}

// stream is a script's standard output or error.
type stream struct {
	cappedWriter
	file *hostdir.File
	name string
	kill context.CancelCauseFunc
}

func (r *scriptRun) newStream(name string) (*stream, error) {
	file, err := r.folder.Create(r.file(name))
	if err != nil {
		return nil, err
	}
	return &stream{cappedWriter: cappedWriter{file: file, limit: r.quota.Bytes / 8}, file: file, name: name, kill: r.kill}, nil
}

func (s *stream) Write(p []byte) (int, error) {
	n, err := s.cappedWriter.Write(p)
	if err != nil && s.written == s.limit {
		s.kill(fmt.Errorf("%w: the limit for %s is %s", hostdir.ErrOverQuota, s.name, hostdir.Size(s.limit)))
	} else if err != nil {
		s.kill(err)
	}
	return n, err
}

// lastWords returns the last line, to end a message with.
func (s *stream) lastWords() string {
	const most = 160
	tail, _ := io.ReadAll(io.NewSectionReader(s.file.Contents(), max(0, s.written-most), most))
	if tail = bytes.TrimSpace(tail); len(tail) == 0 {
		return ""
	}
	return fmt.Sprintf(" (%s)", tail[bytes.LastIndexByte(tail, '\n')+1:])
}
