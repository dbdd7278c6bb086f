package sqlite

import (
	"database/sql"
	"fmt"
	"time"
)

// NoteOwner is a task on one source. Its runs share their notes.
type NoteOwner struct {
	File   string `json:"file"`
	Task   string `json:"task"`
	Source string `json:"source"`
}

// Note is what an agent has remembered.
type Note struct {
	Number int `json:"note"`
	NoteOwner
	Run  string    `json:"run"`
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

const ofOwner = "file = ? AND task = ? AND source = ?"

// Notes returns those of an owner, oldest first, or for nil those of each.
func (s *Store) Notes(of *NoteOwner) (all []Note, err error) {
	s.connMu.Lock()
	defer s.connMu.Unlock()
	scan := func(rows *sql.Rows) error {
		var n Note
		var at int64
		err := rows.Scan(&n.Number, &n.File, &n.Task, &n.Source, &n.Run, &at, &n.Text)
		n.Time = time.UnixMilli(at).UTC()
		all = append(all, n)
		return err
	}
	const query = "SELECT n, file, task, source, run, at, text FROM note "
	if of == nil {
		err = s.each(scan, query+"ORDER BY file, task, source, n")
	} else {
		err = s.each(scan, query+"WHERE "+ofOwner+" ORDER BY n", of.File, of.Task, of.Source)
	}
	return all, s.explain(err)
}

// ReviseNotes erases an owner's note unless forget is 0, and adds one unless its text is empty, or else does neither.
// It returns the number of the note with that text. The owner may have so many.
func (s *Store) ReviseNotes(of NoteOwner, run string, forget int, text string, most int) (number int, err error) {
	s.connMu.Lock()
	defer s.connMu.Unlock()
	err = s.transact(func() error {
		var gone, count int
		if err := s.each(into(&gone), "DELETE FROM note WHERE "+ofOwner+" AND n = ? RETURNING n", of.File, of.Task, of.Source, forget); err != nil {
			return err
		} else if gone != forget {
			return fmt.Errorf("there is no note %d", forget)
		} else if text == "" {
			return nil
		}
		err := s.each(into(&number), "INSERT INTO note (file, task, source, run, at, text) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET run = excluded.run, at = excluded.at RETURNING n",
			of.File, of.Task, of.Source, run, time.Now().UnixMilli(), text)
		if err == nil {
			err = s.each(into(&count), "SELECT count(*) FROM note WHERE "+ofOwner, of.File, of.Task, of.Source)
		}
		if err == nil && count > most {
			err = fmt.Errorf("there are %d notes, which is the most: forget one", most)
		}
		return err
	})
	return number, err
}

// EraseNotes removes some by their numbers.
func (s *Store) EraseNotes(notes []Note) error {
	s.connMu.Lock()
	defer s.connMu.Unlock()
	return s.explain(s.transact(func() (err error) {
		for i := 0; i < len(notes) && err == nil; i++ {
			_, err = s.exec("DELETE FROM note WHERE n = ?", notes[i].Number)
		}
		return err
	}))
}
