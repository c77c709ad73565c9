package api

func (s *server) airflowRoutes() []route { return nil }
