MARK: object
