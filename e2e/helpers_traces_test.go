package e2e_test

import (
	"bytes"
	"errors"
	"io"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/exp/trace"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// parseTrace reads every event, as go tool trace does.
func parseTrace(data []byte) error {
	events, err := trace.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	for err == nil {
		_, err = events.ReadEvent()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// expectProofOfInvalidProfiles allows a node's InvalidProfile one cause, which the kept file must
// show: on rare occasions containerd 1.6 writes a trace whose events have no order.
func (f nodeFolder) expectProofOfInvalidProfiles(failures []v1alpha2.Problem) (found bool) {
	GinkgoHelper()
	for _, failure := range failures {
		if failure.Reason == v1alpha2.ReasonInvalidProfile {
			Expect(failure.Message).To(And(HavePrefix("containerd on "), ContainSubstring("Missing or incomplete: Trace.")))
			Expect(parseTrace(f.read(artifact.TraceFile(artifact.Containerd)))).To(MatchError(ContainSubstring("no consistent ordering")))
			found = true
		}
	}
	return found
}
