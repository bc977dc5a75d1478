module tmlp

go 1.22
