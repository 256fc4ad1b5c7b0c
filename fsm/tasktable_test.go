package fsm

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobtracker/jobtracker/api"
)

func TestATaskTableIsASortedMapWhoseCopiesStayApart(t *testing.T) {
	type version struct {
		table *taskTable
		want  map[taskKey]Task
	}
	keys := rapid.Custom(func(t *rapid.T) taskKey {
		return packTask(api.TaskKind(rapid.IntRange(0, 1).Draw(t, "kind")), rapid.Uint32Range(0, 3*pageTasks).Draw(t, "index"))
	})
	rapid.Check(t, func(t *rapid.T) {
		versions := []version{{new(taskTable), map[taskKey]Task{}}}
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				key, task := keys.Draw(t, "key"), Task{Attempts: rapid.Uint32().Draw(t, "attempts")}
				versions[0].table.set(key, task)
				versions[0].want[key] = task
			},
			"delete": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				versions[0].table.delete(key)
				delete(versions[0].want, key)
			},
			"copy": func(*rapid.T) {
				table := versions[0].table.copy()
				versions = slices.Insert(versions, 0, version{&table, maps.Clone(versions[0].want)})
			},
			"": func(t *rapid.T) {
				start := keys.Draw(t, "start")
				for _, v := range versions {
					var got []taskKey
					for index, task := range v.table.from(start) {
						if got = append(got, packTask(start.kind(), index)); task != v.want[got[len(got)-1]] {
							t.Fatalf("task %d is %v", index, task)
						}
					}
					want := slices.DeleteFunc(slices.Sorted(maps.Keys(v.want)), func(key taskKey) bool { return key < start || key.kind() != start.kind() })
					if !slices.Equal(got, want) || v.table.get(start) != v.want[start] {
						t.Fatalf("from %d, got %v and %v; want %v and %v", start, got, v.table.get(start), want, v.want[start])
					}
				}
			},
		})
	})
}
