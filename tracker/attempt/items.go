package attempt

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"github.com/jobtracker/jobtracker/api"
)

// itemsPerMark trades a short scan for an index that stays small beside ten million items.
const itemsPerMark = 32

// itemList holds an array's items, once the first task has fetched them.
type itemList struct {
	mu    sync.Mutex
	text  []byte
	marks []int // Where every itemsPerMark-th item begins.
	count int
}

func (l *itemList) get(ctx context.Context, env Env, array *api.Array, task uint32) (string, error) {
	if array.GetItems() == nil {
		return numberedItem(array.GetRanges(), task), nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.text == nil {
		if err := l.load(ctx, env, array.GetItems()); err != nil {
			return "", fmt.Errorf("fetch the job's items: %w", err)
		}
	}
	if int(task) >= l.count {
		return "", Fatal(fmt.Errorf("the job has %d tasks, but only %d items", array.GetCount(), l.count))
	}
	var item []byte
	rest := l.text[l.marks[task/itemsPerMark]:]
	for range task%itemsPerMark + 1 {
		item, rest, _ = bytes.Cut(rest, []byte{0})
	}
	return string(item), nil
}

func (l *itemList) load(ctx context.Context, env Env, blob *api.Blob) error {
	text := make([]byte, 0, min(blob.GetSize(), api.MaxShippedBytes))
	for _, hash := range blob.GetChunks() {
		chunk, err := env.Chunk(ctx, hash)
		if err != nil {
			return err
		}
		text = append(text, chunk...)
	}
	l.text = text
	for at := 0; ; l.count++ {
		length := bytes.IndexByte(text[at:], 0)
		if length < 0 {
			return nil
		}
		if l.count%itemsPerMark == 0 {
			l.marks = append(l.marks, at)
		}
		at += length + 1
	}
}

func numberedItem(ranges []*api.NumberRange, task uint32) string {
	for _, r := range ranges {
		if task < r.GetCount() {
			return fmt.Sprintf("%0*d", r.GetWidth(), r.GetFirst()+int64(task)*r.GetStep())
		}
		task -= r.GetCount()
	}
	return ""
}
