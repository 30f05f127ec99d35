package tools

// MinIO returns the object store that the cluster and most tests run.
func MinIO() Package { return minio() }

// SeaweedFS returns a second object store, to show that nothing relies on MinIO.
func SeaweedFS() Package {
	return Package{[]string{"weed"}, []source{conda{name: "seaweedfs", version: "4.18"}, installed("weed")}}
}

// Rclone returns the program that downloads are measured against.
func Rclone() Package {
	return Package{[]string{"rclone"}, []source{conda{name: "rclone", version: "1.73.3"}, installed("rclone")}}
}
