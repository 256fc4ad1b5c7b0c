// Package kubernetes checks the manifests against the Kubernetes API types.
// It is a module of its own, to keep those types out of jobtracker's dependencies.
package kubernetes

import (
	"bytes"
	"os"
	"slices"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

// decode refuses unknown kinds, unknown or repeated fields, and values of the wrong type.
func decode(t *testing.T, file string) []runtime.Object {
	scheme, types := runtime.NewScheme(), runtime.NewSchemeBuilder(apps.AddToScheme, core.AddToScheme, policy.AddToScheme)
	if err := types.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile("../../kubernetes/" + file)
	if err != nil {
		t.Fatal(err)
	}
	var objects []runtime.Object
	for document := range bytes.SplitSeq(text, []byte("\n---\n")) {
		object, _, err := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer().Decode(document, nil, nil)
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		objects = append(objects, object)
	}
	return objects
}

func find[T runtime.Object](t *testing.T, objects []runtime.Object) T {
	for _, object := range objects {
		if found, ok := object.(T); ok {
			return found
		}
	}
	var none T
	t.Fatalf("there is no %T", none)
	return none
}

func selects(selector map[string]string, set *apps.StatefulSet) bool {
	return len(selector) > 0 && labels.SelectorFromSet(selector).Matches(labels.Set(set.Spec.Template.Labels))
}

func TestNamesAgree(t *testing.T) {
	for _, file := range []string{"servers.yaml", "trackers.yaml"} {
		objects := decode(t, file)
		set, service := find[*apps.StatefulSet](t, objects), find[*core.Service](t, objects)
		if set.Spec.ServiceName != service.Name || service.Spec.ClusterIP != core.ClusterIPNone || !service.Spec.PublishNotReadyAddresses ||
			!selects(service.Spec.Selector, set) || !selects(set.Spec.Selector.MatchLabels, set) {
			t.Errorf("%s: the pods get no stable names", file)
		}
		pod := set.Spec.Template.Spec
		container := pod.Containers[0]
		var ports []string
		for _, probe := range []*core.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
			ports = append(ports, probe.HTTPGet.Port.StrVal)
		}
		for _, port := range service.Spec.Ports {
			ports = append(ports, port.TargetPort.StrVal)
		}
		for _, name := range ports {
			if !slices.ContainsFunc(container.Ports, func(p core.ContainerPort) bool { return p.Name == name }) {
				t.Errorf("%s: there is no port %q", file, name)
			}
		}
		for _, mount := range container.VolumeMounts {
			if !slices.ContainsFunc(pod.Volumes, func(v core.Volume) bool { return v.Name == mount.Name }) && set.Spec.VolumeClaimTemplates[0].Name != mount.Name {
				t.Errorf("%s: there is no volume %q", file, mount.Name)
			}
		}
	}
}

func TestDisruptionsLeaveAMajority(t *testing.T) {
	objects := decode(t, "servers.yaml")
	set, budget := find[*apps.StatefulSet](t, objects), find[*policy.PodDisruptionBudget](t, objects)
	if !selects(budget.Spec.Selector.MatchLabels, set) || 2*budget.Spec.MaxUnavailable.IntVal >= *set.Spec.Replicas {
		t.Errorf("the budget %v does not protect %d servers", budget.Spec, *set.Spec.Replicas)
	}
}
