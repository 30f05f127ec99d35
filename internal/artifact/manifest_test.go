package artifact

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestFolder(t *testing.T) {
	run := Run{Namespace: "ns", Name: "night", UID: "810f72c7-b49e", Created: time.Date(2026, 12, 25, 4, 0, 0, 0, time.FixedZone("", 3600))}
	NewWithT(t).Expect(NodeFolder(run.Folder(), "worker-1")).To(Equal("ns/20261225T030000Z_night_810f72c7/nodes/worker-1"))
}

func TestReadManifestNamesWhatIsWrong(t *testing.T) {
	for content, want := range map[string]string{
		`{"formatVersion":2,"files":{}}`:                  "upgrade",
		`{"name":"someone else's"}`:                       "did not write it",
		`{"formatVersion":1,"fil`:                         "damaged",
		`{"formatVersion":1,"files":[{"path":"../x"}]}`:   "unsafe",
		`{"formatVersion":1,"files":[{"path":"/etc/x"}]}`: "unsafe",
		`{"formatVersion":1,"files":[{"path":"..\\x"}]}`:  "unsafe",
		strings.Repeat(" ", maxManifestSize+1):            "over the limit of 4 MiB",
	} {
		NewWithT(t).Expect(ReadManifest(strings.NewReader(content))).Error().To(MatchError(ContainSubstring(want)))
	}
}
