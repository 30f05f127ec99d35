package evidence

import (
	"bytes"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

const journalPrefix = "Mar 02 12:00:00 worker-1 containerd[812]: "

func eachLine(prefix, text string) string {
	return prefix + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+prefix) + "\n"
}

// logged quotes a dump as containerd does in its log.
func logged(dump string) string {
	return `time="2026-03-02T12:00:00Z" level=info msg=` + strconv.Quote("=== "+beginMark+" ===\n"+dump+"\n=== "+endMark+" ===")
}

// cut divides a line as the journal does, with other lines between the pieces.
func cut(line string, size int, prefix, between string) (text string) {
	for piece := range slices.Chunk([]byte(line), size) {
		text += prefix + string(piece) + "\n" + between
	}
	return text
}

// savedForms returns a dump as people save it.
func savedForms(t testing.TB, dump string) map[string]string {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(dump, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	const stranger = "Mar 02 12:00:00 worker-1 systemd[1]: Started libcontainer container (f00d) of os.Exit(now)\n"
	return map[string]string{
		"as it is":                   dump,
		"with CRLF":                  strings.ReplaceAll(dump, "\n", "\r\n"),
		"with CR":                    strings.ReplaceAll(dump, "\n", "\r"),
		"with a BOM":                 "\ufeff" + dump,
		"by PowerShell":              utf16,
		"gzipped":                    string(fake.Gzip([]byte(dump))),
		"with spaces for tabs":       strings.ReplaceAll(strings.ReplaceAll(dump, "\t", "    "), "\n", " \n"),
		"with no blank lines":        strings.ReplaceAll(dump, "\n\n", "\n"),
		"from a web page":            strings.ReplaceAll(dump, " ", "\u00a0"),
		"in colours":                 strings.ReplaceAll(eachLine(journalPrefix+"\x1b[0;1;31m", dump), "\n", "\x1b[0m\n"),
		"in a bug report":            "It hangs (again)\n```\n" + eachLine("> ", dump) + "```\nThanks\n",
		"in a journal":               eachLine(journalPrefix, dump),
		"among another unit's lines": strings.ReplaceAll(eachLine(journalPrefix, dump), "\n", "\n"+stranger),
		"in syslog":                  eachLine(journalPrefix, strings.ReplaceAll(dump, "\t", "#011")),
		"in a container's log":       eachLine("2026-03-02T12:00:00.1Z stderr F ", dump),
		"in containerd's log":        "time=\"x\" level=info msg=\"serving...\"\n" + logged(dump) + "\ntime=\"x\" level=info msg=done\n",
		"in containerd's JSON log":   `{"level":"info","msg":` + string(fake.JSON("=== "+beginMark+" ===\n"+dump+"\n=== "+endMark+" ===")) + "}\n",
		"cut by the journal":         cut(logged(dump), 48<<10, journalPrefix, stranger),
		"cut into short pieces":      cut(logged(dump), 101, journalPrefix, stranger),
		"cut, by journalctl -o cat":  cut(logged(dump), 48<<10, "", ""),
	}
}

func recognize(data []byte) ([]Recognized, error) {
	unpacked, err := Unwrap(data)
	if err != nil {
		return nil, err
	}
	return Recognize(unpacked)
}

func TestARealDumpIsTheSameHoweverItWasSaved(t *testing.T) {
	dump := string(fake.FilesOf(t, fake.Flooded, "node-2")["containerd-stacks-1.txt"])
	want, err := ParseDump(dump)
	if err != nil {
		t.Fatal(err)
	}
	for form, text := range savedForms(t, dump) {
		found, err := recognize([]byte(text))
		if err != nil || len(found) != 1 || Sniff([]byte(text[:min(len(text), HeadSize)])) != nil {
			t.Errorf("%s: %d dumps and %v, want one that its start announces", form, len(found), err)
			continue
		}
		got := found[0]
		if got.Kind != artifact.Stacks || got.Daemon != artifact.Containerd || got.Dump.Partial || !reflect.DeepEqual(got.Dump.Goroutines, want) {
			t.Errorf("%s: a %s of %q with %d goroutines (partial: %t), want containerd's %d as they were", form, got.Kind.Name, got.Daemon, len(got.Dump.Goroutines), got.Dump.Partial, len(want))
		}
		if again, _ := ParseDump(string(got.Dump.Text())); !reflect.DeepEqual(again, want) {
			t.Errorf("%s: it changed when it was written out", form)
		}
	}
}

func TestSeveralDumpsAndPartsOfOne(t *testing.T) {
	dump := func(writer int) string {
		return fake.Dump(writer, 1, "running", "main.dump") + fake.Dump(1, 3, "select", fake.PLEG)
	}
	whole := logged(dump(90))
	cutShort, _, _ := strings.Cut(whole, "goroutine 3 ")
	for name, test := range map[string]struct{ text, want string }{
		"one after another":     {dump(90) + dump(95), "4 from 90, 4 from 95"},
		"two in a log":          {whole + "\n" + logged(dump(95)), "4 from 90, 4 from 95"},
		"an entry with no end":  {cutShort + "\n" + logged(dump(95)), "3 from 90 in part, 4 from 95"},
		"a paste that was cut":  {strings.TrimSuffix(dump(90), "created by main.main in goroutine 1\n\tmain.go:3 +0x1\n\n"), "4 from 90 in part"},
		"an excerpt":            {fake.Dump(7, 2, "select", fake.PLEG), "2 from 7 in part"},
		"a crash's own threads": {fake.Dump(0, 1, "idle", "runtime.futex") + dump(90) + fake.Dump(0, 1, "idle", "runtime.futex"), "6 from 0"},
		"only talk of one":      {"see goroutine 7 [select]:\nin the file\n", ""},
	} {
		dumps, err := ParseSavedDumps(test.text)
		var got []string
		for _, d := range dumps {
			got = append(got, strconv.Itoa(len(d.Goroutines))+" from "+strconv.FormatUint(d.Goroutines[0].ID, 10)+map[bool]string{true: " in part"}[d.Partial])
		}
		if strings.Join(got, ", ") != test.want || (err != nil) != (test.want == "") {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, test.want)
		}
	}
}

func FuzzParseSavedDumps(f *testing.F) {
	for _, text := range savedForms(f, fake.Dump(1, 2, "select, 3 minutes", fake.PLEG)) {
		f.Add(text)
	}
	for _, test := range dumpTests {
		f.Add(test.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		dumps, _ := ParseSavedDumps(text)
		for _, d := range dumps {
			again, err := ParseDump(string(d.Text()))
			if err != nil || !slices.EqualFunc(again, d.Goroutines, func(a, b Goroutine) bool {
				return a.ID == b.ID && a.Minutes == b.Minutes && slices.Equal(a.Functions, b.Functions)
			}) {
				t.Fatalf("%+v was written as %q, which reads as %+v and %v", d.Goroutines, bytes.TrimSpace(d.Text()), again, err)
			}
		}
	})
}
