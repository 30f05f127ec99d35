package artifact_test

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

func TestARecordIsEncodedAsIfInOnePiece(t *testing.T) {
	failed := artifact.NodeRecord{Name: "b", Errors: []artifact.Problem{{Reason: "DiskFull", Message: "100% of \"]\n}"}}}
	for _, nodes := range [][]artifact.NodeRecord{{}, {failed}, {{Name: "a", Uploaded: true}, failed}} {
		g := NewWithT(t)
		record := artifact.Record{FormatVersion: artifact.FormatVersion, Spec: json.RawMessage(`{"nodes":{"names":[]}}`), Nodes: nodes}
		whole, err := json.MarshalIndent(record, "", "  ")
		g.Expect(err).NotTo(HaveOccurred())

		var encoded strings.Builder
		g.Expect(record.Encode(&encoded)).To(Succeed())
		g.Expect(encoded.String()).To(MatchJSON(whole))
		if len(nodes) > 0 {
			g.Expect(encoded.String()).To(Equal(string(whole) + "\n"))
		}
	}
}
