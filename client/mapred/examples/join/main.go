// Command join totals each customer's orders. Its inputs have tabs between their fields.
//
//	join CUSTOMERS ORDERS OUTPUT
//
// CUSTOMERS is a file of "id name" lines, ORDERS has "id cents" lines, and the output "id name orders cents".
package main

import (
	"flag"
	"fmt"
	"iter"
	"path"
	"strconv"
	"strings"

	"github.com/jobtracker/jobtracker/client/mapred"
)

// row comes from either table.
type row struct {
	IsOrder bool
	Name    string
	Cents   int
}

func main() {
	flag.Parse()
	customers, orders := flag.Arg(0), flag.Arg(1)
	mapred.Main(mapred.Step[int, row]{
		Input: customers + "," + orders, Output: flag.Arg(2),
		Map: func(m *mapred.Mapper[int, row], line string) error {
			first, second, _ := strings.Cut(line, "\t")
			id, err := strconv.Atoi(first)
			if err != nil {
				return fmt.Errorf("read the customer's id: %w", err)
			}
			if path.Base(m.File()) == path.Base(customers) {
				m.Emit(id, row{Name: second})
				return nil
			}
			cents, err := strconv.Atoi(second)
			m.Emit(id, row{IsOrder: true, Cents: cents})
			return err
		},
		Reduce: total,
	})
}

func total(r *mapred.Reducer, id int, rows iter.Seq[row]) error {
	var name string
	var orders, cents int
	for row := range rows {
		if row.IsOrder {
			orders, cents = orders+1, cents+row.Cents
		} else {
			name = row.Name
		}
	}
	if name == "" {
		r.Count("Join", "Orders with no customer", int64(orders))
		return nil
	}
	r.Write(id, name, orders, cents)
	return nil
}
