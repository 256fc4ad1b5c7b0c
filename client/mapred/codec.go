package mapred

import (
	"fmt"
	"reflect"
	"unsafe"
)

// codec turns values into bytes that sort as the values do, part by part, so that the shuffle needs no comparator.
//
//	integer  a byte for its sign and length, then that many bytes, most significant first
//	float    8 bytes, with the sign bit flipped, or all bits if it is negative
//	string   its bytes, with 00 written 00 FF, then 00 00; or just its bytes, if nothing can follow
//	slice    01 before each element, then 00
//
// It is not safe for concurrent use, and each result lasts until the next call.
type codec[T any] struct {
	isKey    bool
	isString bool
	points   bool // T holds a string or a slice.

	slot    *T
	value   reflect.Value // Of *slot: made once, so that no value is boxed.
	encoded []byte
}

func newCodec[T any](isKey bool) (*codec[T], error) {
	c := &codec[T]{isKey: isKey, slot: new(T)}
	c.value = reflect.ValueOf(c.slot).Elem()
	c.isString = c.value.Kind() == reflect.String
	return c, c.admit(c.value.Type(), map[reflect.Type]bool{})
}

func (c *codec[T]) admit(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] {
		return nil
	}
	seen[t] = true
	switch kind, zero := t.Kind(), reflect.Zero(t); {
	case kind == reflect.Bool || zero.CanInt() || zero.CanUint() || zero.CanFloat():
	case kind == reflect.String:
		c.points = true
	case kind == reflect.Slice || kind == reflect.Array:
		c.points = c.points || kind == reflect.Slice
		return c.admit(t.Elem(), seen)
	case kind == reflect.Struct:
		for field := range t.Fields() {
			if !field.IsExported() {
				return fmt.Errorf("%v cannot be shuffled, since its field %s is not exported", t, field.Name)
			} else if err := c.admit(field.Type, seen); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("%v cannot be shuffled; use booleans, numbers and strings, and slices, arrays and structs of those", t)
	}
	return nil
}

func (c *codec[T]) encode(x T) []byte {
	*c.slot = x
	c.encoded = c.appendValue(c.encoded[:0], c.value, true)
	return c.encoded
}

// view is encode without the copy, for the commonest keys. The result must not be written to.
func (c *codec[T]) view(x T) []byte {
	if c.isString {
		text := *(*string)(unsafe.Pointer(&x))
		return unsafe.Slice(unsafe.StringData(text), len(text))
	}
	return c.encode(x)
}

// decode trusts its input, which this same binary wrote and the shuffle has checked.
func (c *codec[T]) decode(data []byte) T {
	var zero T
	*c.slot = zero
	readValue(data, c.value, true)
	return *c.slot
}

// clone returns a copy that shares no memory, and about how much it points to.
func (c *codec[T]) clone(x T) (T, int) {
	const headerBytes = 16
	data := c.encode(x)
	return c.decode(data), 2*len(data) + headerBytes
}

func (c *codec[T]) appendText(line []byte, x T) []byte {
	*c.slot = x
	return appendFields(line, c.value)
}

func isBytes(v reflect.Value) bool {
	return v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8
}

func (c *codec[T]) appendValue(to []byte, v reflect.Value, last bool) []byte {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return appendString(to, v.String(), last)
	case v.CanInt():
		return appendInteger(to, uint64(v.Int()), v.Int() < 0)
	case v.CanUint():
		return appendInteger(to, v.Uint(), false)
	case v.CanFloat():
		return appendFloat(to, v.Float(), c.isKey)
	case kind == reflect.Bool && v.Bool():
		return append(to, 1)
	case kind == reflect.Bool:
		return append(to, 0)
	case kind == reflect.Struct:
		for i := range v.NumField() {
			to = c.appendValue(to, v.Field(i), last && i == v.NumField()-1)
		}
	case kind == reflect.Array:
		for i := range v.Len() {
			to = c.appendValue(to, v.Index(i), false)
		}
	case isBytes(v):
		return appendString(to, unsafe.String(unsafe.SliceData(v.Bytes()), v.Len()), last)
	default:
		for i := range v.Len() {
			to = c.appendValue(append(to, 1), v.Index(i), false)
		}
		to = append(to, 0)
	}
	return to
}

// readValue fills a zero v, and returns the rest of data.
func readValue(data []byte, v reflect.Value, last bool) []byte {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		text, rest := readString(data, last)
		v.SetString(text)
		return rest
	case v.CanInt():
		n, rest := readInteger(data)
		v.SetInt(int64(n))
		return rest
	case v.CanUint():
		n, rest := readInteger(data)
		v.SetUint(n)
		return rest
	case v.CanFloat():
		v.SetFloat(readFloat(data))
		return data[8:]
	case kind == reflect.Bool:
		v.SetBool(data[0] == 1)
		return data[1:]
	case kind == reflect.Struct:
		for i := range v.NumField() {
			data = readValue(data, v.Field(i), last && i == v.NumField()-1)
		}
	case kind == reflect.Array:
		for i := range v.Len() {
			data = readValue(data, v.Index(i), false)
		}
	case isBytes(v):
		text, rest := readString(data, last)
		if text != "" {
			v.SetBytes([]byte(text))
		}
		return rest
	default:
		for i := 0; data[0] == 1; i++ {
			v.Grow(1)
			v.SetLen(i + 1)
			data = readValue(data[1:], v.Index(i), false)
		}
		data = data[1:]
	}
	return data
}
