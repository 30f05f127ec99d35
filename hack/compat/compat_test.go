package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

// edit is pairs of a text that testdata/release.txtar has once, and its replacement.
// A replacement can rename a file, or add one.
type edit []string

// change is an edit, and all the breaks that it must be reported as.
type change struct {
	edit edit
	want []string
}

func breaking(old, replacement string, want ...string) change {
	return change{edit{old, replacement}, want}
}

func harmless(pairs ...string) change { return change{edit: pairs} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func editedTree(t *testing.T, pairs edit) *tree {
	t.Helper()
	packed, err := os.ReadFile("testdata/release.txtar")
	must(t, err)
	text := string(packed)
	for pair := range slices.Chunk(pairs, 2) {
		if count := strings.Count(text, pair[0]); count != 1 {
			t.Fatalf("the fixture has %q %d times, want once", pair[0], count)
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	archive := txtar.Parse([]byte(text))
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join("..", "..", name))
		must(t, err)
		archive.Files = append(archive.Files, txtar.File{Name: name, Data: data})
	}
	files, err := txtar.FS(archive)
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, files))
	return newTree(dir)
}

func testChanges(t *testing.T, check check, changes map[string]change) {
	release := editedTree(t, nil)
	for name, c := range changes {
		t.Run(name, func(t *testing.T) {
			got, err := check(release, editedTree(t, c.edit))
			must(t, err)
			if slices.Sort(got); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func TestGoNames(t *testing.T) {
	const module = "github.com/nodeobs/node-observability-operator"
	moveRun := func(fields string) edit {
		return edit{
			"package api\n", "package api\nimport \"" + module + "/internal/files\"\n",
			"type Run struct{ Name string }", "type Run = files.Request",
			"func Helper() {}", "type Request struct{ " + fields + " }",
		}
	}
	testChanges(t, goNames, map[string]change{
		"function removed":      breaking("func Parse", "func parse", "Go ./api.Parse: removed"),
		"signature changed":     breaking("(name string)", "(name []byte)", "Go ./api.Parse: changed from func(string) Run to func([]byte) Run"),
		"field removed":         breaking("{ Name string }", "{}", "Go ./api.Run.Name: removed"),
		"constant changed":      breaking(`Kind = "Run"`, `Kind = "Job"`, `Go ./api.Kind: value changed from "Run" to "Job"`),
		"package removed":       breaking("-- api/api.go", "-- internal/api/api.go", "Go package "+module+"/api: removed"),
		"additions":             harmless("{ Name string }", "{ Name, Node string }\nfunc New() {}"),
		"internal name":         harmless("func Helper() {}", ""),
		"moved behind an alias": {edit: moveRun("Name string")},
		"moved, and changed":    {moveRun("Name int"), []string{"Go ./api.Run.Name: changed from string to int"}},
	})
}

func TestCRDs(t *testing.T) {
	testChanges(t, crds, map[string]change{
		"kind removed":        breaking("kind: Run", "kind: Job", "CRD Run: removed"),
		"scope changed":       breaking("Namespaced", "Cluster", "CRD Run: scope changed from Namespaced to Cluster"),
		"short name removed":  breaking("[nobr]", "[]", "CRD Run short name nobr: removed"),
		"version not served":  breaking("true # v1", "false", "CRD Run v1: removed"),
		"status removed":      breaking("{status: {}}", "{}", "CRD Run v2: status subresource changed from true to false"),
		"column removed":      breaking("name: Age", "name: Created", "CRD Run v2 column Age: removed"),
		"field removed":       breaking("note:", "remark:", "CRD Run v2 .note: removed"),
		"older version's":     breaking("{old:", "{new:", "CRD Run v1 .old: removed"),
		"type changed":        breaking("note: {type: string", "note: {type: boolean", "CRD Run v2 .note: type changed from string to boolean"),
		"newly required":      breaking("[name]", "[name, note]", "CRD Run v2 .: now requires note"),
		"enum value removed":  breaking("[CPU, Heap]", "[CPU]", `CRD Run v2 .profiles[]: no longer allows "Heap"`),
		"enum added":          breaking("note: {", "note: {enum: [a], ", `CRD Run v2 .note: now allows only ["a"]`),
		"maximum lowered":     breaking("maxLength: 63", "maxLength: 52", "CRD Run v2 .name: maxLength changed from 63 to 52"),
		"minimum raised":      breaking("minimum: 1", "minimum: 2", "CRD Run v2 .count: minimum changed from 1 to 2"),
		"bound added":         breaking("type: array", "type: array, maxItems: 8", "CRD Run v2 .profiles: maxItems changed from none to 8"),
		"pattern changed":     breaking("'^a'", "'^ab'", "CRD Run v2 .labels.*: now must match ^ab"),
		"rule changed":        breaking("count < 9", "count < 5", "CRD Run v2 .: now has the rule self.count < 5"),
		"default changed":     breaking("default: 3", "default: 4", "CRD Run v2 .count: default changed from 3 to 4"),
		"default added":       breaking("note: {", "note: {default: a, ", `CRD Run v2 .note: default changed from none to "a"`),
		"additions":           harmless("[nobr]", "[nobr, nr]", "[CPU, Heap]", "[CPU, Heap, Census]", "note:", "extra: {type: object, required: [a]}\n          note:"),
		"loosened":            harmless("maxLength: 63", "maxLength: 253", "minimum: 1, ", "", "[name]", "[]", ", pattern: '^a'", "", "{rule: self.count < 9}", ""),
		"reworded":            harmless("A name.", "Its name."),
		"required, defaulted": harmless("[name]", "[name, count]"),
		"a new field's rule":  harmless("note:", "peers: {type: integer}\n          note:", "< 9}", "< 9}, {rule: 'self.?peers == oldSelf.?peers'}"),
	})
}

func TestCommands(t *testing.T) {
	testChanges(t, commands("plugin"), map[string]change{
		"verbs": {
			edit{`"get RUN"`, `"fetch RUN"`, `"job"`, `"work"`, `"ls"`, ``},
			[]string{"plugin get: removed", "plugin job: removed", "plugin ls: removed"},
		},
		"flags": {
			edit{`StringP("dir", "d", "."`, `StringP("dir", "o", "out"`, `Int("top"`, `Uint("top"`},
			[]string{
				"plugin get --dir: default changed from . to out",
				"plugin get --dir: shorthand changed from d to o",
				"plugin get --top: type changed from int to uint",
			},
		},
		"hidden flag no longer inherited": breaking(`root.PersistentFlags().String`, `root.Flags().String`,
			"plugin completion --token: removed", "plugin completion bash --token: removed", "plugin completion fish --token: removed",
			"plugin completion powershell --token: removed", "plugin completion zsh --token: removed",
			"plugin get --token: removed", "plugin job --token: removed", "plugin list --token: removed", "plugin ls --token: removed"),
		"additions, and a verb that became an alias": harmless(
			`"get RUN"`, `"fetch RUN", Aliases: []string{"get"}`,
			`Int("top", 5, "")`, `IntP("top", "t", 5, "reworded"); get.Flags().Bool("latest", false, "")`,
			"(list, get, ", `(list, get, &cobra.Command{Use: "diagnose"}, `),
	})
	testChanges(t, commands("manager"), map[string]change{
		"Go flag renamed": breaking("leader-elect", "elect", "manager --leader-elect: removed"),
		"Go flag default": breaking(`elect", true`, `elect", false`, "manager --leader-elect: default changed from true to false"),
		"program removed": breaking("cmd/manager/", "cmd/operator/", "manager: removed"),
	})
}

func TestMakeTargets(t *testing.T) {
	testChanges(t, makeTargets, map[string]change{
		"left only in .PHONY":      breaking("build: ##", "compile: ##", "make build: removed"),
		"left only with variables": breaking("soak:\n\ttrue\n", "", "make soak: removed"),
		"removed from an include":  breaking("deploy:", "install:", "make deploy: removed"),
		"include dropped":          breaking("include config/more.mk", "", "make deploy: removed"),
		"added, and a file's gone": harmless("bin/tool:", "lint:"),
	})
}

func TestHelmValues(t *testing.T) {
	testChanges(t, helmValues, map[string]change{
		"removed":         breaking(`"logLevel"`, `"level"`, "Helm value .manager.logLevel: removed"),
		"type changed":    breaking(`{"type": "integer"}`, `{"type": "string"}`, "Helm value .manager.replicas: type changed from integer to string"),
		"closed":          breaking(`"labels": {`, `"labels": {"additionalProperties": false, `, "Helm value .labels: now refuses unknown keys"),
		"default changed": breaking("replicas: 1", "replicas: 2", "Helm default .manager.replicas: value changed from 1 to 2"),
		"additions":       harmless("replicas: 1", "replicas: 1\n  port: 80", `"logLevel"`, `"port": {"type": "integer"}, "logLevel"`),
	})
}

func TestJSONKeys(t *testing.T) {
	const manifest, record = "internal/files.Manifest", "internal/files.record"
	testChanges(t, jsonKeys([]document{{"manifest", manifest, manifest}, {"record", record, record}}), map[string]change{
		"dropped from one document": breaking("`json:\"node\"` //", "`json:\"-\"` //", "JSON of record $.node: removed"),
		"renamed in a list":         breaking("int64 `json:\"size\"`", "int64 `json:\"bytes\"`", "JSON of manifest $.files[].size: removed"),
		"untagged, in a map":        breaking("Cores", "CPUs", "JSON of manifest $.daemons.*.Cores: removed"),
		"no longer inlined":         breaking("\theader\n", "\theader `json:\"header\"`\n", "JSON of manifest $.version: removed"),
		"type changed":              breaking("Version int", "Version string", "JSON of manifest $.version: type changed from integer to string"),
		"time changed":              breaking("time.Time", "time.Duration", "JSON of manifest $.started: type changed from what time.Time writes to integer"),
		"omitted when empty":        breaking(`"files"`, `"files,omitempty"`, "JSON of manifest $.files: promise changed from always present to none"),
		"additions":                 harmless("Cores float64", "Cores, Threads float64", "daemons,omitempty", "daemons"),
		"Go's names changed":        harmless("[]File ", "[]*entry ", "type File struct {\n\tSize int64", "type entry struct {\n\tBytes uint32", "Scratch", "Temporary"),
	})
}

func TestJSONKeysOfATypeThatMoved(t *testing.T) {
	const was, is = "internal/files.record", "internal/bundle.Story"
	moved := edit{"-- internal/files/files.go", "-- internal/bundle/files.go", "type record", "type Story"}
	testChanges(t, jsonKeys([]document{{"record", was, is}, {"new", "", is}}), map[string]change{
		"unchanged":      {edit: moved},
		"with a new tag": {append(edit{"`json:\"node\"` //", "`json:\"host\"` //"}, moved...), []string{"JSON of record $.node: removed"}},
	})
	_, err := jsonKeys([]document{{"record", was, was}})(editedTree(t, nil), editedTree(t, moved))
	expectError(t, err, "has no type internal/files.record: if it has moved, say where in hack/compat/documents.go")
}

func TestWhatCannotBeComparedDoesNotPass(t *testing.T) {
	release := editedTree(t, nil)
	expectError(t, verify(release, editedTree(t, edit{"return Run{}", "return 1"}), []check{goNames}), "does not compile")
	expectError(t, verify(release, editedTree(t, edit{"flag.Parse()", ""}), []check{commands("manager")}), "nothing in it matches")
	expectError(t, verify(newTree(t.TempDir()), release, []check{crds}), "found nothing in the release")
}

func TestAcceptedChanges(t *testing.T) {
	release, checks := editedTree(t, nil), []check{makeTargets, crds}
	remove, accept := edit{"deploy:", "install:"}, edit{"# Nothing.", "# Why.\nmake deploy: removed"}
	expectError(t, verify(release, editedTree(t, remove), checks), "\n  make deploy: removed")
	must(t, verify(release, editedTree(t, slices.Concat(remove, accept)), checks))
	expectError(t, verify(release, editedTree(t, slices.Concat(remove, accept, edit{"[nobr]", "[]"})), checks), "short name nobr: removed")
	expectError(t, verify(release, editedTree(t, accept), checks), "no longer reported")
}
