package locate

import (
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/auth"
)

// Outage is the error of finding no leader. Its refusal code is NO_LEADER.
type Outage struct {
	Reached, Total int
	Faults         []string // "ADDRESS: cause" for each server not reached.
	Pinned         string   // The only server that could be asked, if there is such.
}

func (o *Outage) Error() string {
	text := fmt.Sprintf("no leader: reached %d of %d servers, and a majority is %d", o.Reached, o.Total, o.Total/2+1)
	if o.Pinned != "" {
		text += ", asking only " + o.Pinned
	}
	if len(o.Faults) > 0 {
		text += " (" + strings.Join(o.Faults, "; ") + ")"
	}
	return text
}

// Unwrap gives the outage as a refusal.
func (o *Outage) Unwrap() error { return api.Refuse(api.Refusal_NO_LEADER, "%s", o.Error()) }

// Outage says how each server last answered.
func (l *Locator) Outage() *Outage {
	l.mu.Lock()
	defer l.mu.Unlock()
	outage, asked := &Outage{Total: len(l.members)}, l.members
	if l.config.Pinned {
		asked, outage.Pinned = l.config.Servers, strings.Join(l.config.Servers, ", ")
	}
	for _, address := range asked {
		switch fault, heard := l.faults[address]; {
		case !heard:
			outage.Faults = append(outage.Faults, address+": no answer")
		case fault != nil:
			outage.Faults = append(outage.Faults, address+": "+api.RootCause(fault))
		default:
			outage.Reached++
		}
	}
	return outage
}

// rejection returns a refusal of the credentials, unless some server accepted them.
func rejection(faults map[string]error) (refusal error) {
	for _, err := range faults {
		if err == nil {
			return nil
		}
		if code := status.Code(err); auth.Rejected(err) || code == codes.Unauthenticated || code == codes.PermissionDenied {
			refusal = err
		}
	}
	return refusal
}
