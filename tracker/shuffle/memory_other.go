//go:build !linux

package shuffle

func adviseRegion([]byte) {}
