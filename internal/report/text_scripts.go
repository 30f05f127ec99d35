package report

import (
	"io"
	"path"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// How much of the scripts' output a terminal gets. The files have the rest.
const (
	// textScripts counts each script once for each node.
	textScripts     = 10
	textScriptLines = 40
)

// scriptRun is what one script left on one node.
type scriptRun struct {
	node, script, folder string
	// streams are those of stdout and stderr that are not empty, and files are the script's own.
	streams, files []string
}

// Scripts writes, for a terminal, the end of what a run's scripts printed and the names of the
// files that they wrote. It reports whether any script ran.
func Scripts(w io.Writer, r *diagnosis.Report) (bool, error) {
	var t text
	if t.scripts(r); t.Len() == 0 {
		return false, nil
	}
	_, err := io.WriteString(w, "\n"+t.String())
	return true, err
}

func (t *text) scripts(r *diagnosis.Report) {
	runs := first(textScripts, scriptRunsOf(r.Nodes))
	for _, run := range runs.Items {
		t.heading("SCRIPT %s ON %s", run.script, run.node)
		if len(run.streams) == 0 {
			t.line(1, "It printed nothing.")
		}
		for _, stream := range run.streams {
			file := path.Join(run.folder, stream)
			if i := slices.IndexFunc(r.Scripts, func(o evidence.Output) bool { return o.File == file }); i >= 0 {
				t.scriptOutput(stream, r.Scripts[i])
			} else {
				t.line(1, "%s is not shown.", file)
			}
		}
		if len(run.files) > 0 {
			t.line(1, "It wrote %s, in %s", words.SomeOf(run.files), run.folder)
		}
	}
	if runs.More > 0 {
		t.heading("... and %d more, in %s", runs.More, path.Join(artifact.NodeFolder("", "NODE"), artifact.ScriptFolder("NAME")))
	}
}

// scriptOutput starts each line with a bar, so that none can pass for one of the plugin's own.
func (t *text) scriptOutput(stream string, output evidence.Output) {
	lines := strings.Split(plainLines(output.Text), "\n")
	if output.Cut && len(lines) > 1 {
		lines = lines[1:] // Its start is missing.
	}
	if output.Cut || len(lines) > textScriptLines {
		lines = lines[max(len(lines)-textScriptLines, 0):]
		t.line(1, "The end of %s:", output.File)
	} else {
		t.line(1, "%s:", stream)
	}
	for _, line := range lines {
		t.WriteString(strings.TrimRight("  | "+line, " ") + "\n")
	}
}

func scriptRunsOf(nodes []*analysis.Node) (runs []*scriptRun) {
	for _, node := range nodes {
		if node.Folder == nil {
			continue
		}
		byScript := map[string]*scriptRun{}
		for _, file := range node.Folder.NonEmptyFiles() {
			kind, key := artifact.Identify(file)
			if key.Script == "" {
				continue
			}
			run := byScript[key.Script]
			if run == nil {
				run = &scriptRun{node: node.Name, script: key.Script, folder: node.Folder.Path(artifact.ScriptFolder(key.Script))}
				byScript[key.Script], runs = run, append(runs, run)
			}
			switch kind {
			case artifact.ScriptOutput:
				run.streams = slices.Insert(run.streams, 0, artifact.ScriptStdout)
			case artifact.ScriptErrors:
				run.streams = append(run.streams, artifact.ScriptStderr)
			case artifact.ScriptFile:
				run.files = append(run.files, key.File)
			}
		}
	}
	return runs
}
