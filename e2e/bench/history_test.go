//go:build bench

package bench_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
)

var _ = It("The agent's history is light on a crowded node", func(ctx context.Context) {
	const pods, idle = 100, history.Span + time.Minute
	crowd := filepath.Join(GinkgoT().TempDir(), "crowd")
	execute(exec.CommandContext(ctx, "go", "build", "-o", crowd, "./crowd"))
	var agent struct {
		Cores                 float64
		PeakRSS, RSSAfterTask int64
		History               []byte
	}
	printed := execute(exec.CommandContext(ctx, crowd, "-runner="+program("runner"), fmt.Sprint("-pods=", pods), fmt.Sprint("-agent=", idle)))
	Expect(json.Unmarshal([]byte(printed), &agent)).To(Succeed())

	// The figures are those of an agent whose memory was full, and that read the whole node.
	file, err := history.Read(agent.History)
	Expect(err).NotTo(HaveOccurred())
	Expect(file.Times[0]).To(BeNumerically("<=", -(history.Span - 30*time.Second).Seconds()))
	Expect(file.Node.Pods).To(HaveEach(BeEquivalentTo(pods)))
	Expect(file.Daemons).To(And(HaveLen(2), HaveEach(HaveField("RSSBytes", HaveEach(BeNumerically(">", 0))))))
	Expect(file.Pods).To(ContainElement(And(HaveField("Cores", ContainElement(BeNumerically(">", 0))), HaveField("LogBytesPerSecond", ContainElement(BeNumerically(">", 0))))))

	record(figure{
		What: "The agent with its history, on 100 pods: CPU", Value: 100 * agent.Cores, Unit: "% of a core", Target: under(0.3),
		Detail: fmt.Sprintf("over %v, with a reading every %.1f s", idle, (file.Times[file.Steps()]-file.Times[0])/float64(file.Steps())),
	})
	record(figure{
		What: "The same: RSS", Value: float64(max(agent.PeakRSS, agent.RSSAfterTask)) / mib, Unit: "MiB", Target: under(30),
		Detail: fmt.Sprintf("at most %.1f MiB in that time, and %.1f MiB after a Run, whose history took %d KiB",
			float64(agent.PeakRSS)/mib, float64(agent.RSSAfterTask)/mib, len(agent.History)/kib),
	})
})
