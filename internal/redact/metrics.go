package redact

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/redact/internal/scrub"
)

var (
	metricComment = regexp.MustCompile(`^# (?:HELP|TYPE) [\w:]+ `)
	metricSeries  = regexp.MustCompile(`^([\w:]+)(?:\{(.*)\})?( (?:[-+\d.eE]+|[-+]Inf|NaN)(?: -?\d+)?)$`)
	metricLabel   = regexp.MustCompile(`^,?(\w+)=("(?:[^"\\]|\\.)*")`)
	// constant is a label's value that can be no address, and no path.
	constant = regexp.MustCompile(`^[\w+-]*(?:\.[\w+-]+){0,2}$`)
)

// constantLabels have values that are written in the kubelet's source, or in its build.
var constantLabels = strings.Fields(`le quantile code method verb operation_type operation_name stage stability_level container_state container_type
	probe_type result status state lifecycle config server_type long_running eviction_signal grpc_status_code metric_source
	major minor git_version git_commit git_tree_state go_version compiler deprecated_version`)

// cleanMetrics keeps the series apart, as no two values have one stand-in.
//
//nolint:unparam // Every cleaner has this signature.
func cleanMetrics(s *scrub.Scrubber, _ *artifact.Kind, content []byte) ([]byte, error) {
	return rewriteLines(content, func(line string) string {
		if metricComment.MatchString(line) {
			return line
		}
		if parts := metricSeries.FindStringSubmatch(line); parts != nil {
			if parts[2] == "" {
				return line
			}
			if labels, parsed := cleanLabels(s, parts[1], parts[2]); parsed {
				return parts[1] + "{" + labels + "}" + parts[3]
			}
		}
		return s.Strict(line)
	}), nil
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func cleanLabels(s *scrub.Scrubber, metric, labels string) (_ string, parsed bool) {
	var cleaned []string
	for labels != "" && labels != "," {
		parts := metricLabel.FindStringSubmatch(labels)
		if parts == nil {
			return "", false
		}
		value, err := strconv.Unquote(parts[2])
		if err != nil {
			return "", false
		}
		key := parts[1]
		isFeature := metric == "kubernetes_feature_enabled" && key == "name"
		if isConstant := (isFeature || slices.Contains(constantLabels, key)) && constant.MatchString(value); !isConstant {
			value = s.Label(key, value)
		}
		cleaned, labels = append(cleaned, key+`="`+labelEscapes.Replace(value)+`"`), labels[len(parts[0]):]
	}
	return strings.Join(cleaned, ","), true
}
