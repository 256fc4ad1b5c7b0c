package fsm

import (
	"iter"

	"github.com/tidwall/btree"
)

const pageTasks = 32

// taskTable holds tasks in pages of neighbours. A tree of single tasks, filled in order, would be half empty.
type taskTable struct {
	pages  btree.Map[taskKey, *taskPage] // by their first key
	copies uint64                        // made so far; a page from before the latest is shared
}

type taskPage struct {
	copies uint64
	held   uint32 // a bit for each task; the others are zero
	tasks  [pageTasks]Task
}

func (k taskKey) place() (page taskKey, slot int) { return k - k%pageTasks, int(k % pageTasks) }

// copy takes constant time. The table itself must not change afterwards.
func (t *taskTable) copy() taskTable { return taskTable{*t.pages.Copy(), t.copies + 1} }

// get returns the zero Task for one that is not held.
func (t *taskTable) get(key taskKey) Task {
	first, slot := key.place()
	if page, ok := t.pages.Get(first); ok {
		return page.tasks[slot]
	}
	return Task{}
}

func (t *taskTable) set(key taskKey, task Task) {
	first, slot := key.place()
	page := t.edit(first)
	page.tasks[slot], page.held = task, page.held|1<<slot
}

func (t *taskTable) delete(key taskKey) {
	first, slot := key.place()
	page := t.edit(first)
	if page.tasks[slot], page.held = (Task{}), page.held&^(1<<slot); page.held == 0 {
		t.pages.Delete(first)
	}
}

func (t *taskTable) edit(first taskKey) *taskPage {
	shared, ok := t.pages.Get(first)
	if ok && shared.copies == t.copies {
		return shared
	}
	page := new(taskPage)
	if ok {
		*page = *shared
	}
	page.copies = t.copies
	t.pages.Set(first, page)
	return page
}

// from yields, in order, the tasks of a key's kind from that key on.
func (t *taskTable) from(start taskKey) iter.Seq2[uint32, Task] {
	return func(yield func(uint32, Task) bool) {
		first, _ := start.place()
		t.pages.Ascend(first, func(first taskKey, page *taskPage) bool {
			if first.kind() != start.kind() {
				return false
			}
			for slot := range taskKey(pageTasks) {
				if key := first + slot; key >= start && page.held&(1<<slot) != 0 && !yield(key.index(), page.tasks[slot]) {
					return false
				}
			}
			return true
		})
	}
}
