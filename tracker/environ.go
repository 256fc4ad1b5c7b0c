package tracker

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/jobtracker/jobtracker/tracker/supervise"
)

// privateVariables are, or lead to, the tracker's credentials.
var privateVariables = []string{
	"JOBTRACKER_CONFIG", "JOBTRACKER_SERVER", "CREDENTIALS_DIRECTORY", "NOTIFY_SOCKET",
	"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY", "AWS_SESSION_TOKEN",
	"AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
	"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
}

// gpuResource is also told in the variable by which CUDA programs choose their devices.
const gpuResource, cudaVariable = "gpu", "CUDA_VISIBLE_DEVICES"

// environ is what the tasks of a user inherit.
func (t *Tracker) environ(user *supervise.User) []string {
	environ := os.Environ()
	if !t.config.Embedded {
		environ = without(environ, privateVariables)
	}
	if user == nil {
		return slices.Clip(environ)
	}
	return override(environ, map[string]string{"HOME": user.Home, "USER": user.Name, "LOGNAME": user.Name})
}

// withResources names the units held of every resource offered, so that a task with none is told so too.
func withResources(environ []string, offered map[string][]string, held map[string][]int) []string {
	if len(offered) == 0 {
		return environ
	}
	values := map[string]string{}
	for name, ids := range offered {
		var own []string
		for _, unit := range held[name] {
			own = append(own, ids[unit])
		}
		values[resourceVariable(name)] = strings.Join(own, ",")
	}
	if _, ok := offered[gpuResource]; ok {
		values[cudaVariable] = values[resourceVariable(gpuResource)]
	}
	return override(environ, values)
}

func resourceVariable(name string) string {
	return "JOBTRACKER_RESOURCE_" + strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(name))
}

func override(environ []string, values map[string]string) []string {
	names := slices.Sorted(maps.Keys(values))
	environ = without(environ, names)
	for _, name := range names {
		environ = append(environ, name+"="+values[name])
	}
	return slices.Clip(environ)
}

func without(environ, names []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(names, name)
	})
}
