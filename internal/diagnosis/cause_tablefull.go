package diagnosis

import (
	"cmp"
	"fmt"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// TableFull is one of the kernel's tables that is nearly used up.
const TableFull FindingKind = "TableFull"

var tableFull = Rule{
	Name: TableFull, Family: Exhaustion,
	Doc:      "A kernel table is at 85% of its limit. The culprit is a holder of 30% of it, and otherwise the kernel's setting.",
	Needs:    []Need{needsTables},
	Explains: also(breakage, StuckTool), // runc waits for systemd and D-Bus, which may be the ones that were refused.
	Check:    OnNode(findFullTables),
}

const fullTable, tableHolderShare = 0.85, 0.3

func findFullTables(e *analysis.Examination) (result Result) {
	for _, table := range e.Census.Tables.Tables {
		if table.Used.Fullness() < fullTable {
			continue
		}
		user := "The node"
		if table.Name == census.InotifyInstances || table.Name == census.InotifyWatches {
			user = "One user"
		}
		full := fmt.Sprintf("%s has used %s of its %s %s", user, number(table.Used.Now), number(table.Used.Limit), table.Name)
		seen := cite(e, artifact.CensusTables, fmt.Sprintf("%s is %s, and %s of that is used", table.Setting, number(table.Used.Limit), percent(table.Used.Fullness())))
		if top := holdersOf(e.Census, table).largest(); top.amount >= tableHolderShare*float64(table.Used.Now) {
			result.add(caused(top.causeThat(fmt.Sprintf("%s, and %s holds %s.", full, top.who, number(int64(top.amount))),
				fmt.Sprintf("Have it release them. If it needs that many, raise the sysctl %s. %s", table.Setting, top.look()), seen)))
		} else {
			result.add(caused(blameNamed(v1alpha2.CulpritKernel, cmp.Or(table.Setting, string(table.Name))).causeThat(
				full+", and no one holder stands out.", "Raise the sysctl "+table.Setting+", or run less on the node.", seen)))
		}
	}
	return result
}

func holdersOf(c *analysis.Census, table census.Table) *shares {
	var held shares
	for _, holder := range table.Holders {
		if b, known := blameHolder(c, holder, folderKindOf(table)); known {
			held.add(b, float64(holder.Count.Now))
		}
	}
	return &held
}

// folderKindOf is the kind of culprit for a holder that is only a path.
func folderKindOf(table census.Table) v1alpha2.CulpritKind {
	if table.Name == census.Mounts {
		return v1alpha2.CulpritMount
	}
	return v1alpha2.CulpritKernel
}
