package diagnosis

import "slices"

// SplitFindings tells the findings that a cause accounts for from the others.
func (r *Report) SplitFindings() (explained, others []Finding) {
	for _, f := range r.Findings {
		if slices.ContainsFunc(r.Causes, func(c Cause) bool { return c.Accounts(f) }) {
			explained = append(explained, f)
		} else {
			others = append(others, f)
		}
	}
	return explained, others
}

// WithoutCensus names the nodes of whose pods and processes the report knows nothing.
func (r *Report) WithoutCensus() (nodes []string) {
	for _, node := range r.Nodes {
		if len(node.TopPods)+len(node.TopProcesses) == 0 {
			nodes = append(nodes, node.Name)
		}
	}
	return nodes
}
