package mapred

import (
	"fmt"
	"reflect"
	"strconv"
)

var stringerType = reflect.TypeFor[fmt.Stringer]()

// appendFields writes a value as text, with a tab after each of its parts.
func appendFields(line []byte, v reflect.Value) []byte {
	switch kind := v.Kind(); {
	case kind == reflect.Invalid:
	case v.CanInterface() && v.NumMethod() > 0 && v.Type().Implements(stringerType):
		line = fmt.Append(line, v)
	case kind == reflect.String:
		line = append(line, v.String()...)
	case v.CanInt():
		line = strconv.AppendInt(line, v.Int(), 10)
	case v.CanUint():
		line = strconv.AppendUint(line, v.Uint(), 10)
	case v.CanFloat():
		line = strconv.AppendFloat(line, v.Float(), 'f', -1, v.Type().Bits())
	case isBytes(v):
		line = append(line, v.Bytes()...)
	case kind == reflect.Struct:
		for i := range v.NumField() {
			line = appendFields(line, v.Field(i))
		}
		return line
	case kind == reflect.Slice || kind == reflect.Array:
		for i := range v.Len() {
			line = appendFields(line, v.Index(i))
		}
		return line
	default:
		line = fmt.Append(line, v)
	}
	return append(line, '\t')
}
