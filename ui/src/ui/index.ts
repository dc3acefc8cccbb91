export { Choices } from "./Choices";
export { Button, classes, IconButton, Input, Labelled, Select, Switch } from "./controls";
export { confirm, DialogButtons, showDialog } from "./dialogs";
export { Icon } from "./Icon";
export { EmptyState, Tabs } from "./layout";
export { Menu, type MenuEntry, type MenuItem } from "./Menu";
export { Dialog, Popover, Tooltip } from "./overlays";
export { type PickItem, showMenu, showPicker } from "./popups";
export { showError, toast } from "./toast";
