// Command faulty maps the file "in" to "out", and misbehaves as its first argument says. The rest are options.
package main

import (
	"fmt"
	"os"
	"time"

	"github.com/jobtracker/jobtracker/client/mapred"
)

func main() {
	fmt.Println("printed before Main")
	mapred.Main(mapred.Step[string, int]{
		Input: "in", Output: "out", Options: os.Args[2:],
		Map: func(m *mapred.Mapper[string, int], line string) error {
			switch os.Args[1] {
			case "print":
				fmt.Println("printed in Map")
			case "panic":
				panic("no such luck")
			case "exit":
				os.Exit(0)
			case "hang":
				time.Sleep(time.Hour)
			}
			m.Emit(line, len(line))
			return nil
		},
	})
}
