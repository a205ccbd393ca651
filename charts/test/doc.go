// Package test tests the deployment artifacts: the Helm chart, its alerts and the container image.
//
// The tests use real Helm, kube-apiserver, etcd and Prometheus. There is no kubelet or container engine, so bubblewrap
// replaces the container and the host's files replace the image.
package test
