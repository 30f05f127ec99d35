//go:build linux

package kernfile

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/nodetest"
)

func TestNumber(t *testing.T) {
	for text, want := range map[string]int64{
		"42\n": 42, "\t 7 kB": 7, "max": 0, "-1": 0, "": 0, "9223372036854775807": 1<<63 - 1, "18446744073709551615": 0,
	} {
		if got := Number(text); got != want {
			t.Errorf("Number(%q) = %d, want %d", text, got, want)
		}
	}
}

func TestValueTakesOnlyTheStartOfALine(t *testing.T) {
	if got := Value([]byte("inactive_file 1\nfile_mapped 2\nfile 3"), "file "); got != 3 {
		t.Errorf("it gives %d, want 3", got)
	}
}

func TestWhatIsLongerThanOneBuffer(t *testing.T) {
	const folders = 1000
	dir, content := t.TempDir(), strings.Repeat("0123456789", 10_000)
	nodetest.Write(dir+"/file", content)
	for i := range folders {
		nodetest.Check(os.Mkdir(fmt.Sprint(dir, "/folder-", i), 0o755))
	}
	if got := len(Folders(dir)); got != folders {
		t.Errorf("%d folders are listed, want %d", got, folders)
	}
	if got := ReadAll(dir+"/file", 1<<20); string(got) != content {
		t.Errorf("%d bytes were read, want %d", len(got), len(content))
	}
	if got := len(ReadAll(dir+"/file", 100)); got < 100 || got > len(buffer{}) {
		t.Errorf("%d bytes were read for a limit of 100", got)
	}
}

func TestWhatIsGoneReadsAsEmpty(t *testing.T) {
	dir, err := Open(t.TempDir() + "/gone")
	if err == nil || dir.Number("file") != 0 || dir.ReadAll("file", 1) != nil || dir.Folders() != nil || dir.HasFolders() {
		t.Errorf("a folder that is gone has content, or no error: %v", err)
	}
}
