package runner

import (
	"crypto/sha256"
	"fmt"
	"regexp"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
)

// figures matches what differs between two firings for the same kind of trouble, such as 12s or 2.5 GiB.
var figures = regexp.MustCompile(`[0-9][0-9.a-z]*( [KMGT]iB)?`)

// originOf tells the host directory how precious an assignment's folder is.
func originOf(a *protocol.Assignment) hostdir.Origin {
	trigger := a.Run.Trigger
	switch {
	case trigger.Name == "" && a.Run.Schedule == "":
		return hostdir.Origin{By: hostdir.Person}
	case trigger.Name == "":
		return hostdir.Origin{By: hostdir.Schedule}
	case a.Storage.S3 != nil || trigger.Node != a.Node.Name: // What awaits upload is never removed anyway.
		return hostdir.Origin{By: hostdir.Trigger}
	}
	sign := fmt.Appendf(nil, "%q", []string{a.Run.Namespace, trigger.Name, trigger.Node, trigger.Source, figures.ReplaceAllString(trigger.Reason, "")})
	return hostdir.Origin{By: hostdir.Trigger, Sign: fmt.Sprintf("%.8x", sha256.Sum256(sign)), Forgeable: trigger.Source == string(v1alpha2.SourceEvent)}
}
