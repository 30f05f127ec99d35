# Adds v1alpha1 to a generated CRD, as a copy of its one version that is served but not stored.
{ print }
inVersion {
	sub(/name: v1alpha2$/, "name: v1alpha1")
	sub(/^    storage: true$/, "    storage: false")
	copy = copy $0 "\n"
}
/^  versions:$/ { inVersion = 1 }
END { printf "%s", copy }
