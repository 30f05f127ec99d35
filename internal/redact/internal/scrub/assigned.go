package scrub

import (
	"regexp"
	"strings"
)

// labels are the keys that say what their value names, as [normalKey] writes them.
var labels = labelsOf(map[Class]string{
	Node:      "node nodes nodename hostnameoverride",
	Namespace: "namespace namespaces podnamespace k8spodnamespace",
	Pod:       "pod pods podname mirrorpod staticpod k8spodname",
	Container: "container containers containername initcontainer",
	Image:     "image images imagename imageref imagespec pullimage removeimage imagestatus userspecifiedimage sandboximage podinfracontainerimage reference",
	Host:      "host hostname server servername registry",
	Volume:    "volume volumes volumename volumespecname innervolumespecname outervolumespecname pv pvname persistentvolume persistentvolumes",
	Program:   "comm",
	Other: "secret secrets secretname configmap configmaps pvc claim claimname persistentvolumeclaim persistentvolumeclaims resourceclaim " +
		"service services serviceaccount serviceaccounts serviceaccountname lease leases object username acct bucket storageclass " +
		"clustername serial serialnumber volumehandle volumeid instanceid",
	// The value of these is not always a name, so it is only made strict.
	Word: "name key value user domain label labels nodelabels selector labelselector fieldselector annotations providerid network device profile source",
})

func labelsOf(keys map[Class]string) map[string]Class {
	classes := map[string]Class{}
	for class, list := range keys {
		for key := range strings.FieldsSeq(list) {
			classes[key] = class
		}
	}
	return classes
}

// classOf returns what the value of a key names, or "".
func classOf(key string) Class {
	if isLookupKey(key) {
		return Word
	}
	return labels[key]
}

// normalKey is the same for podName, POD_NAME and --pod-name.
func normalKey(folded string) string { return strings.ReplaceAll(folded, "-", "") }

// Label rewrites the value of a metric's or a sample's label.
func (s *Scrubber) Label(key, value string) string {
	key = normalKey(fold(key))
	switch class := classOf(key); {
	case value == "":
		return ""
	case class != "" && class != Word:
		return s.Name(class, value)
	case isSecretKey(key):
		s.countSecrets(1)
		return Removed
	}
	return s.Strict(value)
}

// assignment is a key with a value, in one of the forms key=value, key:value, key: value, key "value" and --key value.
type assignment struct {
	key string
	// start and end are the value's, within its quotes if it has any.
	start, end int
	quoted     bool
	// spaced says that a space comes before the value, so that both may be only words of a sentence.
	spaced bool
}

func (s *Scrubber) replaceAssigned(v *view) {
	isKeyByte := func(c byte) bool { return isWordByte(c) || c == '-' || c == '_' }
	for start := 0; start < len(v.text); start++ {
		end := start + runLength(v.text[start:], isKeyByte)
		if end > start && v.marks[end-1] != taken {
			if a, found := assignmentAt(v, start, end); found {
				s.replaceValue(v, a)
			}
		}
		start = end
	}
}

func assignmentAt(v *view, keyStart, keyEnd int) (a assignment, found bool) {
	rest := v.text[keyEnd:]
	for _, separator := range []string{`": `, `":`, `': `, " = ", "=", ": ", ":", " "} {
		if !strings.HasPrefix(rest, separator) || len(rest) == len(separator) {
			continue
		}
		a = assignment{start: keyEnd + len(separator), spaced: separator == ": " || separator == " "}
		a.quoted = v.text[a.start] == '"' || v.text[a.start] == '\''
		if isFlag := strings.HasPrefix(v.text[keyStart:], "--"); separator == " " && isFlag {
			a.spaced = false
		} else if separator == " " && !a.quoted {
			return a, false
		}
		a.key = normalKey(v.folded[keyStart:keyEnd])
		if classOf(a.key) == "" && !isSecretKey(a.key) {
			return a, false
		}
		if a.quoted {
			a.start, a.end = a.start+1, v.closingQuote(a.start)
		} else {
			a.end = a.start + runLength(v.text[a.start:], func(c byte) bool { return c > ' ' && c != '"' })
		}
		return a, true
	}
	return a, false
}

var (
	// objectName may have a namespace before it.
	objectName = regexp.MustCompile(`^(?:(` + dnsName + `)/)?(` + dnsName + `)$`)
	// listedPod is an item of pods=["shop/cart","shop/web"].
	listedPod = regexp.MustCompile(`(` + dnsName + `)/(` + dnsName + `)`)
	// imageOrHost has the characters that either may have.
	imageOrHost = regexp.MustCompile(`^[\w\[][\w.:/@\[\]-]*$`)
)

func (s *Scrubber) replaceValue(v *view, a assignment) {
	class := classOf(a.key)
	if isSecretKey(a.key) && !namesSecret(v, a) {
		removeValue(v, a)
		return
	}
	if !a.quoted && a.spaced {
		return
	}
	if !a.quoted && strings.IndexByte("[{", v.text[a.start]) >= 0 && class != Host {
		s.replaceInList(v, class, a.start)
		return
	}
	if !a.quoted && class != Word {
		a.end = a.start + len(strings.TrimRight(v.text[a.start:a.start+runLength(v.text[a.start:a.end], continuesName)], ".:"))
	}
	value := v.text[a.start:a.end]
	switch parts := objectName.FindStringSubmatchIndex(value); {
	case !a.quoted && (isDigits(value) || value == "nil"): // as in the kernel's node=0
	case class == Program, (class == Image || class == Host) && imageOrHost.MatchString(value) && !strings.Contains(value, "://"):
		s.replaceName(v, class, a.start, a.end)
	case class != Word && parts != nil:
		if parts[2] >= 0 {
			s.replaceName(v, Namespace, a.start, a.start+parts[3])
		}
		s.replaceName(v, class, a.start+parts[4], a.end)
	default:
		v.raise(a.start, a.end, strict)
	}
}

func continuesName(c byte) bool { return strings.IndexByte(",;&)}'", c) < 0 }

// replaceInList deals with a value in brackets or braces.
func (s *Scrubber) replaceInList(v *view, class Class, start int) {
	list := v.text[start : start+runLength(v.text[start:], func(c byte) bool { return c != ']' && c != '}' })]
	v.raise(start, start+len(list), strict)
	if class == Pod {
		for _, parts := range listedPod.FindAllStringSubmatchIndex(list, -1) {
			s.replaceName(v, Namespace, start+parts[2], start+parts[3])
			s.replaceName(v, Pod, start+parts[4], start+parts[5])
		}
	}
}

// namesSecret tells a Secret's name from a secret: secret "db" and secret="shop/db" are names.
func namesSecret(v *view, a assignment) bool {
	value := v.text[a.start:a.end]
	return labels[a.key] != "" && a.quoted && objectName.MatchString(value) && (a.spaced && v.text[a.start-3] != ':' || strings.Contains(value, "/"))
}
